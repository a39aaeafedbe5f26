//! TPC-C's new-order and payment, as optimistic transactions with one key for each row.

mod books;

use super::{Run, Work, Worker, chance};
use anyhow::{Context, Result};
use books::{Books, Row};
use futures_util::future::try_join_all;
use rand::{random_range, random_ratio};
use splitbft_client::kv::Transaction;
use splitbft_client::kv::api::Put;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

const DISTRICTS: u32 = 10;
const CUSTOMERS: u32 = 30;
const ITEMS: u32 = 1_000;
/// No item has this number.
const UNKNOWN_ITEM: u32 = ITEMS;
/// Rates are in parts of this, and money is in cents.
const WHOLE: i64 = 10_000;

pub struct Tpcc {
    prefix: String,
    warehouses: u32,
    /// What was acknowledged.
    orders: AtomicI64,
    paid: AtomicI64,
}

/// A customer, and the district that serves them this time.
struct Visit {
    warehouse: u32,
    district: u32,
    /// Their own warehouse and district, and their number there.
    customer: [u32; 3],
}

struct Line {
    item: u32,
    supplier: u32,
    quantity: i64,
}

impl Tpcc {
    pub fn new(run: &Run) -> Self {
        let warehouses = run.settings.warehouses.unwrap_or_default() as u32;
        Self { prefix: run.scratch().prefix, warehouses, orders: 0.into(), paid: 0.into() }
    }

    fn key(&self, table: &str, ids: &[u32]) -> String {
        ids.iter().fold(format!("{}{table}", self.prefix), |key, id| format!("{key}/{id}"))
    }

    /// Another warehouse than `home` with this chance, if there is one.
    fn sometimes_remote(&self, home: u32, percent: usize) -> u32 {
        if self.warehouses > 1 && chance(percent) {
            (home + random_range(1..self.warehouses)) % self.warehouses
        } else {
            home
        }
    }

    fn visit(&self, remote_percent: usize) -> Visit {
        let (warehouse, district) = (random_range(0..self.warehouses), random_range(0..DISTRICTS));
        let home = self.sometimes_remote(warehouse, remote_percent);
        let home_district = if home == warehouse { district } else { random_range(0..DISTRICTS) };
        Visit { warehouse, district, customer: [home, home_district, random_range(0..CUSTOMERS)] }
    }

    fn lines(&self, warehouse: u32) -> Vec<Line> {
        let count = random_range(5..=15);
        let items = rand::seq::index::sample(&mut rand::rng(), ITEMS as usize, count);
        let line = |item| Line {
            item: item as u32,
            supplier: self.sometimes_remote(warehouse, 1),
            quantity: random_range(1..=10),
        };
        let mut lines: Vec<_> = items.into_iter().map(line).collect();
        if chance(1) {
            lines[count - 1].item = UNKNOWN_ITEM;
        }
        lines
    }

    /// The keys of the warehouse, the district and the customer.
    fn keys(&self, visit: &Visit) -> Vec<String> {
        vec![
            self.key("warehouse", &[visit.warehouse]),
            self.key("district", &[visit.warehouse, visit.district]),
            self.key("customer", &visit.customer),
        ]
    }

    /// Returns whether there is an order. If not, it has written nothing.
    async fn new_order(&self, txn: Transaction, visit: &Visit, lines: &[Line]) -> Result<bool> {
        let mut keys = self.keys(visit);
        for line in lines {
            keys.push(self.key("item", &[line.item]));
            keys.push(self.key("stock", &[line.supplier, line.item]));
        }
        let mut rows = read(&txn, &keys).await?;
        if lines.iter().any(|line| line.item == UNKNOWN_ITEM) && rows.last() == Some(&None) {
            return Ok(false);
        }
        let [
            Some(Row::Warehouse { tax: warehouse_tax, .. }),
            Some(Row::District { tax, next_order, .. }),
            Some(Row::Customer { discount, .. }),
            goods @ ..,
        ] = rows.as_mut_slice()
        else {
            return Err(damaged(&keys));
        };
        let order = [visit.warehouse, visit.district, *next_order];
        *next_order += 1;
        let mut total = 0;
        for (number, (line, goods)) in (0..).zip(lines.iter().zip(goods.chunks_mut(2))) {
            let [Some(Row::Item { price }), Some(Row::Stock { left, ytd, orders })] = goods else {
                return Err(damaged(&keys));
            };
            let Line { item, supplier, quantity } = *line;
            *left += if *left >= quantity + 10 { -quantity } else { 91 - quantity };
            *ytd += quantity;
            *orders += 1;
            let amount = quantity * *price;
            total += amount;
            let key = self.key("line", &[order[0], order[1], order[2], number]);
            txn.put(key, Row::Line { item, supplier, quantity, amount }.encode());
        }
        let total = total * (WHOLE - *discount) * (WHOLE + *warehouse_tax + *tax) / WHOLE / WHOLE;
        let row = Row::Order { customer: visit.customer[2], lines: lines.len() as i64, total };
        txn.put(self.key("order", &order), row.encode());
        txn.put(self.key("new-order", &order), Row::NewOrder.encode());
        write(&txn, keys, rows, |row| matches!(row, Row::District { .. } | Row::Stock { .. }));
        Ok(true)
    }

    async fn payment(&self, txn: Transaction, visit: &Visit, amount: i64) -> Result<()> {
        let keys = self.keys(visit);
        let mut rows = read(&txn, &keys).await?;
        let [
            Some(Row::Warehouse { ytd: warehouse_ytd, .. }),
            Some(Row::District { ytd, .. }),
            Some(Row::Customer { balance, payments, .. }),
        ] = rows.as_mut_slice()
        else {
            return Err(damaged(&keys));
        };
        *warehouse_ytd += amount;
        *ytd += amount;
        *balance -= amount;
        *payments += 1;
        let ids = [&[visit.warehouse, visit.district][..], &visit.customer, &[*payments]].concat();
        txn.put(self.key("history", &ids), Row::History { amount }.encode());
        write(&txn, keys, rows, |_| true);
        Ok(())
    }
}

async fn read(txn: &Transaction, keys: &[String]) -> Result<Vec<Option<Row>>> {
    let mut reads = Vec::new();
    for key in keys {
        reads.push(txn.get(key.as_str()));
    }
    let values = try_join_all(reads).await?;
    Ok(values.into_iter().map(|value| Row::decode(&value?)).collect())
}

fn write(txn: &Transaction, keys: Vec<String>, rows: Vec<Option<Row>>, changed: fn(&Row) -> bool) {
    for (key, row) in keys.into_iter().zip(rows) {
        if let Some(row) = row.filter(changed) {
            txn.put(key, row.encode());
        }
    }
}

fn damaged(keys: &[String]) -> anyhow::Error {
    anyhow::anyhow!("one of these rows is missing or damaged: {}", keys.join(", "))
}

impl Work for Tpcc {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        let mut puts = Vec::new();
        let mut add =
            |table, ids: &[u32], row: Row| puts.push(Put::new(self.key(table, ids), row.encode()));
        let tax = || random_range(0..=2_000);
        for item in 0..ITEMS {
            add("item", &[item], Row::Item { price: random_range(100..=10_000) });
        }
        for warehouse in 0..self.warehouses {
            add("warehouse", &[warehouse], Row::Warehouse { tax: tax(), ytd: 0 });
            for item in 0..ITEMS {
                let row = Row::Stock { left: random_range(10..=100), ytd: 0, orders: 0 };
                add("stock", &[warehouse, item], row);
            }
            for district in 0..DISTRICTS {
                let row = Row::District { tax: tax(), ytd: 0, next_order: 1 };
                add("district", &[warehouse, district], row);
                for customer in 0..CUSTOMERS {
                    let discount = random_range(0..=5_000);
                    let row = Row::Customer { discount, balance: 0, payments: 0 };
                    add("customer", &[warehouse, district, customer], row);
                }
            }
        }
        run.scratch().fill(puts.into_iter()).await
    }

    async fn operate(&self, worker: &Worker) -> Result<()> {
        if random_ratio(45, 45 + 43) {
            let visit = self.visit(0);
            let lines = self.lines(visit.warehouse);
            if worker.transact(|txn| self.new_order(txn, &visit, &lines)).await? == Some(true) {
                self.orders.fetch_add(1, Relaxed);
            }
        } else {
            let (visit, amount) = (self.visit(15), random_range(100..=500_000));
            if worker.transact(|txn| self.payment(txn, &visit, amount)).await?.is_some() {
                self.paid.fetch_add(amount, Relaxed);
            }
        }
        Ok(())
    }

    async fn check(&self, run: &Run) -> Result<()> {
        let mut books = Books::new(self.orders.load(Relaxed), self.paid.load(Relaxed));
        let scratch = run.scratch();
        let scanned = scratch.scan(false, |kv| {
            let key = String::from_utf8_lossy(&kv.key);
            let ids: Vec<_> = key.split('/').skip(2).filter_map(|id| id.parse().ok()).collect();
            let entered = Row::decode(&kv.value).and_then(|row| books.enter(&ids, &row));
            entered.with_context(|| format!("{key} is damaged"))
        });
        scanned.await?;
        books.balance()
    }
}

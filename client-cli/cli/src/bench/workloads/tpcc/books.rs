//! The rows, and the conditions that they must meet together.

use anyhow::{Result, bail};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;

/// A row's ids are in its key: the warehouse first, then the district, and so on.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Row {
    Warehouse { tax: i64, ytd: i64 },
    District { tax: i64, ytd: i64, next_order: u32 },
    Customer { discount: i64, balance: i64, payments: u32 },
    Item { price: i64 },
    Stock { left: i64, ytd: i64, orders: i64 },
    Order { customer: u32, lines: i64, total: i64 },
    NewOrder,
    Line { item: u32, supplier: u32, quantity: i64, amount: i64 },
    History { amount: i64 },
}

impl Row {
    pub fn encode(&self) -> Vec<u8> {
        splitbft_wire::encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        borsh::from_slice(bytes).ok()
    }
}

const WAREHOUSE_YTD: &str = "a warehouse's year-to-date sum differs from its districts'";
const DISTRICT_YTD: &str = "a district's year-to-date sum differs from its payments";
const ORDER_IDS: &str = "a district's orders do not have the ids below its next one";
const NEW_ORDERS: &str = "an order and its new-order are not both there";
const LINES: &str = "an order does not have its number of lines";
const STOCK: &str = "a warehouse's stock differs from the order lines";
const BALANCES: &str = "the customers' balances differ from the payments";
const ORDERS: &str = "the orders differ from those acknowledged";
const PAID: &str = "the payments differ from those acknowledged";

/// Each condition is a sum that comes to zero, for each warehouse, district or order that it is about.
pub struct Books(BTreeMap<(&'static str, Vec<u32>), i64>);

impl Books {
    /// Starts from the orders and the sum of the payments that were acknowledged.
    pub fn new(orders: i64, paid: i64) -> Self {
        let mut books = Self(BTreeMap::new());
        books.add(ORDERS, &[], -orders);
        books.add(PAID, &[], -paid);
        books
    }

    fn add(&mut self, condition: &'static str, ids: &[u32], amount: i64) {
        *self.0.entry((condition, ids.to_vec())).or_default() += amount;
    }

    /// `None` if the row has too few ids.
    pub fn enter(&mut self, ids: &[u32], row: &Row) -> Option<()> {
        match *row {
            Row::Warehouse { ytd, .. } => self.add(WAREHOUSE_YTD, ids, ytd),
            Row::District { ytd, next_order, .. } => {
                self.add(WAREHOUSE_YTD, ids.get(..1)?, -ytd);
                self.add(DISTRICT_YTD, ids, ytd);
                for order in 1..next_order {
                    self.add(ORDER_IDS, &[ids, &[order]].concat(), 1);
                }
            }
            Row::Customer { balance, .. } => self.add(BALANCES, &[], balance),
            Row::Item { .. } => {}
            Row::Stock { ytd, .. } => self.add(STOCK, ids.get(..1)?, ytd),
            Row::Order { lines, .. } => {
                self.add(ORDER_IDS, ids, -1);
                self.add(NEW_ORDERS, ids, 1);
                self.add(LINES, ids, lines);
                self.add(ORDERS, &[], 1);
            }
            Row::NewOrder => self.add(NEW_ORDERS, ids, -1),
            Row::Line { supplier, quantity, .. } => {
                self.add(LINES, ids.get(..3)?, -1);
                self.add(STOCK, &[supplier], -quantity);
            }
            Row::History { amount } => {
                self.add(DISTRICT_YTD, ids.get(..2)?, -amount);
                self.add(BALANCES, &[], amount);
                self.add(PAID, &[], amount);
            }
        }
        Some(())
    }

    pub fn balance(&self) -> Result<()> {
        match self.0.iter().find(|(_, sum)| **sum != 0) {
            Some(((condition, ids), sum)) => bail!("{condition}: off by {sum} at ids {ids:?}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One payment of 70, and one order of 3 from another warehouse.
    fn rows() -> Vec<(Vec<u32>, Row)> {
        vec![
            (vec![0], Row::Warehouse { tax: 0, ytd: 70 }),
            (vec![0, 4], Row::District { tax: 0, ytd: 70, next_order: 2 }),
            (vec![0, 4, 9], Row::Customer { discount: 0, balance: -70, payments: 1 }),
            (vec![0, 4, 0, 4, 9, 1], Row::History { amount: 70 }),
            (vec![1, 8], Row::Stock { left: 20, ytd: 3, orders: 1 }),
            (vec![0, 4, 1], Row::Order { customer: 9, lines: 1, total: 300 }),
            (vec![0, 4, 1], Row::NewOrder),
            (vec![0, 4, 1, 0], Row::Line { item: 8, supplier: 1, quantity: 3, amount: 300 }),
        ]
    }

    fn judge(rows: &[(Vec<u32>, Row)], orders: i64, paid: i64) -> Result<()> {
        let mut books = Books::new(orders, paid);
        rows.iter().for_each(|(ids, row)| books.enter(ids, row).unwrap());
        books.balance()
    }

    #[test]
    fn the_books_balance_only_with_every_row() {
        judge(&rows(), 1, 70).unwrap();
        for lost in 0..rows().len() {
            let mut rows = rows();
            let row = rows.remove(lost);
            assert!(judge(&rows, 1, 70).is_err(), "{row:?}");
        }
    }

    #[test]
    fn a_lost_update_or_a_lost_transaction_is_named() {
        let mut stale = rows();
        stale[1].1 = Row::District { tax: 0, ytd: 70, next_order: 1 };
        for (verdict, condition) in [
            (judge(&stale, 1, 70), ORDER_IDS),
            (judge(&rows(), 2, 70), ORDERS),
            (judge(&rows(), 1, 75), PAID),
        ] {
            assert!(verdict.unwrap_err().to_string().starts_with(condition));
        }
    }
}

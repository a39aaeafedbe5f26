//! Transactions, in etcd's three passes: choose the branches, check them, run them.

use crate::api::{
    Compare, CompareResult, CompareTarget, Error, Operation, OperationResponse, Txn, TxnResponse,
};
use crate::range::Overflow;
use crate::state::State;
use crate::versions::{Fetch, Version, Walk};
use splitbft_app::Context;
use std::cmp::Ordering;

/// The branch that a transaction takes.
struct Plan<'a> {
    succeeded: bool,
    branch: &'a [Operation],
    /// One for each transaction in the branch.
    nested: Vec<Plan<'a>>,
}

impl Plan<'_> {
    fn has(&self, wanted: fn(&Operation) -> bool) -> bool {
        self.branch.iter().any(wanted) || self.nested.iter().any(|plan| plan.has(wanted))
    }
}

impl<C: Context> State<'_, C> {
    pub fn txn(&mut self, txn: &Txn) -> Result<TxnResponse, Error> {
        let plan = self.plan(txn)?;
        if plan.has(|operation| matches!(operation, Operation::DeleteRange(_)))
            && !plan.has(|operation| matches!(operation, Operation::Put(_)))
        {
            self.map.reclaim();
        }
        self.run(plan)
    }

    /// Nothing is written yet, so every comparison and check sees the store as it was.
    fn plan<'t>(&mut self, txn: &'t Txn) -> Result<Plan<'t>, Error> {
        let mut succeeded = true;
        for compare in &txn.compare {
            succeeded = succeeded && self.holds(compare)?;
        }
        let branch = if succeeded { &txn.success } else { &txn.failure };
        let mut nested = Vec::new();
        for operation in branch {
            match operation {
                Operation::Range(range) if range.revision != 0 => {
                    self.check_revision(range.revision)?;
                }
                Operation::Put(put) if put.lease != 0 || put.ignore_value || put.ignore_lease => {
                    self.check_put(put, Fetch::Headers)?;
                }
                Operation::Txn(txn) => nested.push(self.plan(txn)?),
                _ => {}
            }
        }
        Ok(Plan { succeeded, branch, nested })
    }

    fn run(&mut self, plan: Plan) -> Result<TxnResponse, Error> {
        let mut nested = plan.nested.into_iter();
        let mut responses = Vec::with_capacity(plan.branch.len());
        for operation in plan.branch {
            responses.push(match operation {
                Operation::Range(range) => {
                    OperationResponse::Range(self.range(range, Overflow::Refuse)?)
                }
                Operation::Put(put) => OperationResponse::Put(self.put(put)?),
                Operation::DeleteRange(delete) => {
                    OperationResponse::DeleteRange(self.delete_range(delete)?)
                }
                Operation::Txn(_) => {
                    OperationResponse::Txn(self.run(nested.next().ok_or(Error::Malformed)?)?)
                }
            });
        }
        Ok(TxnResponse { revision: self.revision(), succeeded: plan.succeeded, responses })
    }

    fn holds(&mut self, compare: &Compare) -> Result<bool, Error> {
        let of_value = matches!(compare.target, CompareTarget::Value(_));
        let mut walk = Walk::new(&compare.keys, self.revision(), Fetch::values_if(of_value), false);
        let mut count = 0;
        while let Some(version) = walk.next(&mut self.map)? {
            if !self.holds_for(compare, version)? {
                return Ok(false);
            }
            count += 1;
        }
        Ok(match compare.target {
            CompareTarget::Count(target) => allows(compare.result, i64::cmp(&count, &target)),
            _ => count > 0 || (!of_value && self.holds_for(compare, Version::default())?),
        })
    }

    fn holds_for(&mut self, compare: &Compare, mut version: Version) -> Result<bool, Error> {
        let order = match &compare.target {
            CompareTarget::Version(target) => version.header.version.cmp(target),
            CompareTarget::Create(target) => version.header.create_revision.cmp(target),
            CompareTarget::Mod(target) => version.position.revision.cmp(target),
            CompareTarget::Value(target) => version.value(&mut self.map)?.cmp(target),
            CompareTarget::Lease(target) => version.header.lease.cmp(target),
            CompareTarget::Count(_) => return Ok(true),
        };
        Ok(allows(compare.result, order))
    }
}

fn allows(result: CompareResult, order: Ordering) -> bool {
    match result {
        CompareResult::Equal => order == Ordering::Equal,
        CompareResult::Greater => order == Ordering::Greater,
        CompareResult::Less => order == Ordering::Less,
        CompareResult::NotEqual => order != Ordering::Equal,
    }
}

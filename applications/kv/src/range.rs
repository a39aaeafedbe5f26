//! Range: reading keys, with etcd's filters, orders and limit.

use crate::api::limits::MAX_SORTED;
use crate::api::{Error, Range, RangeResponse, Revision, SortOrder, SortTarget};
use crate::layout::ENTRY_OVERHEAD;
use crate::state::{State, encoded_size};
use crate::versions::{Fetch, Version, Walk};
use splitbft_app::Context;

/// What a range in key order does when the response is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    Page,
    Refuse,
}

impl<C: Context> State<'_, C> {
    pub fn range(&mut self, range: &Range, overflow: Overflow) -> Result<RangeResponse, Error> {
        let revision = if range.revision > 0 { range.revision } else { self.revision() };
        self.check_revision(revision)?;
        let mut response = RangeResponse { revision: self.revision(), ..Default::default() };
        if !range.count_only {
            match range.sort_target {
                SortTarget::Key => self.read_in_key_order(range, revision, overflow, &mut response),
                _ => self.read_sorted(range, revision, &mut response),
            }?;
        }
        if range.count_only || range.total_count {
            let saw_all = !range.count_only && !response.more && !has_filter(range);
            let count = if saw_all { response.kvs.len() } else { self.count(range, revision)? };
            response.count = Some(count as i64);
        }
        Ok(response)
    }

    fn count(&mut self, range: &Range, revision: Revision) -> Result<usize, Error> {
        let mut walk = Walk::new(&range.keys, revision, Fetch::Headers, false);
        let mut count = 0;
        while walk.next(&mut self.map)?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    fn read_in_key_order(
        &mut self,
        range: &Range,
        revision: Revision,
        overflow: Overflow,
        response: &mut RangeResponse,
    ) -> Result<(), Error> {
        let fetch = Fetch::values_if(!range.keys_only);
        let descending = range.sort_order == SortOrder::Descend;
        let mut walk = Walk::new(&range.keys, revision, fetch, descending);
        while let Some(version) = walk.next(&mut self.map)? {
            if !passes_filters(range, &version) {
                continue;
            }
            if response.kvs.len() == limit(range) {
                response.more = true;
                break;
            }
            let kv = version.into_key_value(&mut self.map, fetch)?;
            match self.reserve(encoded_size(&kv)) {
                Ok(()) => response.kvs.push(kv),
                Err(error) if overflow == Overflow::Refuse => return Err(error),
                Err(_) => {
                    response.more = true;
                    break;
                }
            }
        }
        Ok(())
    }

    fn read_sorted(
        &mut self,
        range: &Range,
        revision: Revision,
        response: &mut RangeResponse,
    ) -> Result<(), Error> {
        let by_value = range.sort_target == SortTarget::Value;
        // One past the limit shows whether there are more.
        let wanted = limit(range).saturating_add(1);
        // Given a target but no order, etcd applies the limit in key order and sorts afterwards.
        let limit_first = range.sort_order == SortOrder::None && !has_filter(range);
        let size = |held: &Version| ENTRY_OVERHEAD + held.key.len() + held.fetched_value().len();

        let mut walk = Walk::new(&range.keys, revision, Fetch::values_if(by_value), false);
        let (mut held, mut held_size) = (Vec::new(), 0);
        while let Some(mut version) = walk.next(&mut self.map)? {
            if !passes_filters(range, &version) {
                continue;
            }
            if by_value {
                version.value(&mut self.map)?;
            }
            held_size += size(&version);
            held.push(version);
            if limit_first && held.len() == wanted {
                break;
            }
            // Pruning only at twice what is wanted keeps the total work at n log n.
            if held.len() / 2 >= wanted {
                sort(range, &mut held);
                held.truncate(wanted);
                held_size = held.iter().map(size).sum();
            }
            if held_size > MAX_SORTED {
                return Err(Error::SortsTooMuch);
            }
        }
        sort(range, &mut held);
        response.more = held.len() > limit(range);
        for version in held.into_iter().take(limit(range)) {
            let kv = version.into_key_value(&mut self.map, Fetch::values_if(!range.keys_only))?;
            self.reserve(encoded_size(&kv))?;
            response.kvs.push(kv);
        }
        Ok(())
    }
}

fn limit(range: &Range) -> usize {
    usize::try_from(range.limit).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX)
}

fn has_filter(range: &Range) -> bool {
    let Range {
        min_mod_revision, max_mod_revision, min_create_revision, max_create_revision, ..
    } = *range;
    [min_mod_revision, max_mod_revision, min_create_revision, max_create_revision] != [0; 4]
}

fn passes_filters(range: &Range, version: &Version) -> bool {
    let within = |revision, min, max| revision >= min && (max == 0 || revision <= max);
    let created = version.header.create_revision;
    within(version.position.revision, range.min_mod_revision, range.max_mod_revision)
        && within(created, range.min_create_revision, range.max_create_revision)
}

/// The sort is stable, so ties stay in key order.
fn sort(range: &Range, versions: &mut [Version]) {
    versions.sort_by(|a, b| {
        let order = match range.sort_target {
            SortTarget::Key => a.key.cmp(&b.key),
            SortTarget::Version => a.header.version.cmp(&b.header.version),
            SortTarget::Create => a.header.create_revision.cmp(&b.header.create_revision),
            SortTarget::Mod => a.position.revision.cmp(&b.position.revision),
            SortTarget::Value => a.fetched_value().cmp(b.fetched_value()),
        };
        if range.sort_order == SortOrder::Descend { order.reverse() } else { order }
    });
}

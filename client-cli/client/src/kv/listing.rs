use super::api::{KeyRange, Range, RangeResponse, SortOrder, SortTarget};
use super::{Error, Kv};

/// Keeps each read short, since Execution runs nothing else meanwhile.
const PAGE_KEYS: i64 = 5000;

/// A range of any size, read in pages at one revision.
pub struct Listing {
    kv: Kv,
    /// What is still to be read.
    rest: Option<Range>,
}

impl Kv {
    /// Reads a range of any size, page by page.
    ///
    /// `range.limit` bounds all the pages together. A range that
    /// is sorted by anything but the key must fit in one page.
    pub fn list(&self, range: Range) -> Listing {
        Listing { kv: self.clone(), rest: Some(range) }
    }
}

impl Listing {
    /// The next page. Only the first has a count, and the last has `more` if the limit ended it.
    /// After an error, another call asks for the same page again.
    pub async fn next(&mut self) -> Result<Option<RangeResponse>, Error> {
        let Some(rest) = &self.rest else { return Ok(None) };
        let mut request = rest.clone();
        if rest.sort_target == SortTarget::Key && !(1..PAGE_KEYS).contains(&rest.limit) {
            request.limit = PAGE_KEYS;
        }
        let page = self.kv.range(request).await?;
        self.rest = after(rest, &page);
        Ok(Some(page))
    }
}

fn after(range: &Range, page: &RangeResponse) -> Option<Range> {
    let read = page.kvs.len() as i64;
    if !page.more || read == range.limit {
        return None;
    }
    let last = &page.kvs.last()?.key;
    let keys = match range.sort_order {
        SortOrder::Descend => KeyRange::between(range.keys.key.clone(), last.clone()),
        _ => KeyRange::between([last, &[0][..]].concat(), range.keys.range_end.clone()),
    };
    Some(Range {
        keys,
        limit: (range.limit.max(0) - read).max(0),
        revision: if range.revision > 0 { range.revision } else { page.revision },
        total_count: false,
        ..range.clone()
    })
}

//! What the gateway must know of a route before it runs it.

#[derive(Clone, Copy)]
pub struct Endpoint {
    /// One of a fixed few, so that it may be logged.
    pub name: &'static str,
    pub kind: Kind,
    pub audience: Audience,
}

/// How metrics treat its requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Counted and timed.
    Operation,
    /// Counted when it ends, and not timed.
    Stream,
    /// Neither, or watching the gateway would look like load on it.
    Upkeep,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Users,
    /// It needs no credentials.
    Strangers,
    /// It holds no data either, so another site may link to it.
    Links,
}

impl Endpoint {
    pub const SITE: Self = Self::new("site", Kind::Operation, Audience::Strangers);
    pub const UNKNOWN: Self = Self::new("unknown", Kind::Operation, Audience::Users);

    pub const fn new(name: &'static str, kind: Kind, audience: Audience) -> Self {
        Self { name, kind, audience }
    }
}

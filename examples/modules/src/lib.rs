//! The example applications as modules, for tests. The shipped binary holds none of them.

/// `examples/counter`.
pub const COUNTER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/examples/counter.wasm"));
/// `examples/shop/stock`.
pub const STOCK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/examples/shop/stock.wasm"));
/// `examples/shop/orders`.
pub const ORDERS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/examples/shop/orders.wasm"));

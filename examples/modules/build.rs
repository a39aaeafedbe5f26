fn main() -> anyhow::Result<()> {
    splitbft_module_builder::build("modules", &["counter", "stock", "orders"], &[])
}

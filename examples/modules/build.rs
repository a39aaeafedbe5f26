fn main() -> anyhow::Result<()> {
    let folders = ["examples/counter", "examples/shop/stock", "examples/shop/orders"];
    splitbft_module_builder::embed("modules", &folders, &[])
}

fn main() -> anyhow::Result<()> {
    let names = ["preparation", "confirmation", "execution", "kv"];
    splitbft_module_builder::build("modules", &names, &[])
}

fn main() -> anyhow::Result<()> {
    let folders = ["wasi-bridge/linked/base", "wasi-bridge/linked/execution"];
    splitbft_module_builder::embed("bridges", &folders, &[])
}

fn main() -> anyhow::Result<()> {
    let folders = [
        "applications/kv",
        "compartments/preparation/rust",
        "compartments/confirmation/rust",
        "compartments/execution/rust",
        "compartments/preparation/c",
        "compartments/confirmation/c",
        "compartments/execution/c",
        "compartments/preparation/assemblyscript",
        "compartments/confirmation/assemblyscript",
        "compartments/execution/assemblyscript",
    ];
    splitbft_module_builder::embed("modules", &folders, &[])
}

fn main() -> anyhow::Result<()> {
    let folders = [
        "compartments/preparation/rust",
        "compartments/confirmation/rust",
        "compartments/execution/rust",
        "examples/backdoor",
    ];
    splitbft_module_builder::embed("weak-modules", &folders, &["--cfg=splitbft_weak_quorum"])
}

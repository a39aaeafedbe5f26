fn main() -> anyhow::Result<()> {
    let names = ["preparation", "confirmation", "execution"];
    splitbft_module_builder::build("weak-modules", &names, &["--cfg=splitbft_weak_quorum"])
}

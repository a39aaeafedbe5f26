//! What the processor says of SGX.

#[derive(Clone, Copy, Default)]
pub struct Processor {
    pub sgx: bool,
    /// Pages can be added to a running enclave.
    pub sgx2: bool,
    /// Flexible launch control, without which Linux has no driver and DCAP no quotes.
    pub launch_control: bool,
    pub enclave_memory: u64,
}

impl Processor {
    #[cfg(target_arch = "x86_64")]
    pub fn here() -> Self {
        let cpuid = raw_cpuid::CpuId::new();
        let Some(sgx) = cpuid.get_sgx_info() else { return Self::default() };
        Self {
            sgx: sgx.has_sgx1(),
            sgx2: sgx.has_sgx2(),
            launch_control: cpuid.get_extended_feature_info().is_some_and(|it| it.has_sgx_lc()),
            enclave_memory: sgx.iter().map(|raw_cpuid::SgxSectionInfo::Epc(it)| it.size()).sum(),
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn here() -> Self {
        Self::default()
    }
}

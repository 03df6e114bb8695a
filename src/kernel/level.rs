//! Detection of the SIMD instruction sets that this processor supports.

use std::sync::OnceLock;

use crate::error::{Error, Result};

/// An instruction set that this processor supports. Only detection creates a value, so a kernel
/// that receives one can use its instructions safely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SimdLevel(Isa);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
    #[cfg(target_arch = "aarch64")]
    NeonDotProduct,
}

impl SimdLevel {
    /// Returns the level that `SHAPEDB_KERNELS` names, or else the widest supported one.
    ///
    /// An invalid name is reported by [`SimdLevel::check_environment`].
    pub fn current() -> Self {
        static CURRENT: OnceLock<SimdLevel> = OnceLock::new();
        *CURRENT.get_or_init(|| Self::read_environment().unwrap_or(Self(Isa::Portable)))
    }

    /// Fails if `SHAPEDB_KERNELS` is set, and does not name a level that this processor supports.
    /// Opening a database, and training or loading a codebook, call this.
    pub fn check_environment() -> Result<()> {
        Self::read_environment().map(drop)
    }

    fn read_environment() -> Result<Self> {
        let requested = std::env::var_os("SHAPEDB_KERNELS").unwrap_or_default();
        let levels = Self::supported();
        let selected =
            levels.iter().rfind(|level| requested.is_empty() || requested == level.name());
        selected.copied().ok_or_else(|| {
            let names: Vec<_> = levels.iter().map(|level| level.name()).collect();
            let reason =
                format!("{requested:?} is not one of this processor's {}", names.join(", "));
            Error::invalid("SHAPEDB_KERNELS", reason)
        })
    }

    /// Returns every level that this processor supports, narrowest first.
    pub fn supported() -> Vec<Self> {
        #[allow(unused_mut, reason = "other architectures have only the portable level")]
        let mut levels = vec![Self(Isa::Portable)];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
                levels.push(Self(Isa::Avx2));
                let has_avx512_core = has!("avx512f") && has!("avx512bw") && has!("avx512dq");
                if has_avx512_core && has!("avx512vl") && has!("avx512vnni") {
                    levels.push(Self(Isa::Avx512));
                }
            }
        }
        #[cfg(target_arch = "aarch64")]
        {
            levels.push(Self(Isa::Neon));
            if std::arch::is_aarch64_feature_detected!("dotprod") {
                levels.push(Self(Isa::NeonDotProduct));
            }
        }
        levels
    }

    /// `portable`, `avx2`, `avx512` (with VNNI), `neon` or `neon-dotprod`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Isa::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => "neon",
            #[cfg(target_arch = "aarch64")]
            Isa::NeonDotProduct => "neon-dotprod",
        }
    }

    pub(super) fn isa(self) -> Isa {
        self.0
    }

    /// Runs `kernel` compiled for this level. Mark the closure and what it calls
    /// `#[inline(always)]`, or they are compiled for the baseline only.
    #[inline(always)]
    pub(crate) fn vectorize<T>(self, kernel: impl FnOnce() -> T) -> T {
        match self.0 {
            Isa::Portable => kernel(),
            // SAFETY: a `SimdLevel` exists only for instructions that were detected.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { run_with_avx2(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { run_with_avx512(kernel) },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => kernel(),
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Isa::NeonDotProduct => unsafe { run_with_dot_product(kernel) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
fn run_with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi1,bmi2,popcnt")]
fn run_with_avx512<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "dotprod")]
fn run_with_dot_product<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

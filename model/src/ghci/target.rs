//! Everything in which targets differ, as data: word size, byte order, argument registers
//! (`MachRegs.h`) and speed.

use std::fmt;

/// The kinds of STG argument register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bank {
    /// Pointers, and integers up to a word.
    R,
    /// Single-precision floats.
    F,
    /// Double-precision floats.
    D,
    /// 64-bit integers on a 32-bit target.
    L,
    /// Vectors. No cover has them, so `call_info` cannot name them.
    Xmm,
}

/// An STG argument register, such as R1 or D3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StgRegister {
    /// Its kind.
    pub bank: Bank,
    /// Its number, from 1.
    pub number: u8,
}

/// The order of a word's bytes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The least significant comes first.
    Little,
    /// The most significant comes first.
    Big,
}

/// A platform that GHC compiles for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The architecture's name.
    pub name: &'static str,
    /// The size of a word.
    pub word_bytes: u8,
    /// The order of a word's bytes.
    pub byte_order: ByteOrder,
    /// Roughly how many times longer its GHC takes than the host's, when both run on the host, with
    /// qemu where that is needed. `None` if it has not been measured.
    pub slowdown: Option<u32>,
    /// The banks in the order of `allArgRegsCover`, each with its machine registers.
    cover: &'static [(Bank, &'static [&'static str])],
    /// Whether Fn, Dn and XMMn are one machine register. The cover then lists only Dn.
    pub floats_overlap: bool,
}

const fn target(
    name: &'static str,
    word_bytes: u8,
    byte_order: ByteOrder,
    slowdown: Option<u32>,
    cover: &'static [(Bank, &'static [&'static str])],
) -> Target {
    Target { name, word_bytes, byte_order, slowdown, cover, floats_overlap: false }
}

impl Target {
    /// The target on which callcheck itself runs. Machine-level cases are written for its registers,
    /// since their frames run on the CPU.
    pub const HOST: &Self = &Self {
        name: "x86_64",
        word_bytes: 8,
        byte_order: ByteOrder::Little,
        slowdown: Some(1),
        cover: &[
            (Bank::R, &["rbx", "r14", "rsi", "rdi", "r8", "r9"]),
            (Bank::D, &["xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6"]),
        ],
        floats_overlap: true,
    };

    /// Every target. GHC 9.12 moved the L registers, which only wasm32 has, in front of F.
    #[rustfmt::skip]
    pub const ALL: &[Self] = {
        use Bank::{D, F, L, R};
        use ByteOrder::{Big, Little};
        const fn globals<const N: usize>() -> [&'static str; N] {
            ["global"; N]
        }
        &[
            *Self::HOST,
            target("i386", 4, Little, Some(1), &[(R, &["esi"])]),
            target("aarch64", 8, Little, Some(5), &[
                (R, &["x22", "x23", "x24", "x25", "x26", "x27"]),
                (F, &["s8", "s9", "s10", "s11"]),
                (D, &["d12", "d13", "d14", "d15"]),
            ]),
            target("arm", 4, Little, Some(5), &[
                (R, &["r7", "r8", "r9", "r10"]),
                (F, &["s16", "s17", "s18", "s19"]),
                (D, &["d10", "d11"]),
            ]),
            target("riscv64", 8, Little, Some(9), &[
                (R, &["s4", "s5", "s6", "s7", "s8", "s9", "s10"]),
                (F, &["fs0", "fs1", "fs2", "fs3", "fs4", "fs5"]),
                (D, &["fs6", "fs7", "fs8", "fs9", "fs10", "fs11"]),
            ]),
            target("ppc64le", 8, Little, Some(6), &[
                (R, &["r14", "r15", "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23"]),
                (F, &["f14", "f15", "f16", "f17", "f18", "f19"]),
                (D, &["f20", "f21", "f22", "f23", "f24", "f25"]),
            ]),
            target("s390x", 8, Big, Some(6), &[
                (R, &["r11", "r12", "r13", "r6", "r2", "r3", "r4", "r5"]),
                (F, &["f8", "f9", "f10", "f11", "f0", "f1"]),
                (D, &["f12", "f13", "f14", "f15", "f2", "f3"]),
            ]),
            target("loongarch64", 8, Little, Some(6), &[
                (R, &["s3", "s4", "s5", "s6", "s7"]),
                (F, &["fs0", "fs1", "fs2", "fs3"]),
                (D, &["fs4", "fs5", "fs6", "fs7"]),
            ]),
            target("wasm32", 4, Little, None, &[
                (R, &globals::<10>()), (L, &globals::<1>()), (F, &globals::<6>()), (D, &globals::<6>()),
            ]),
            target("wasm32-9.10", 4, Little, None, &[
                (R, &globals::<10>()), (F, &globals::<6>()), (D, &globals::<6>()), (L, &globals::<1>()),
            ]),
            target("unregisterised", 8, Little, None, &[(R, &["memory"])]),
        ]
    };

    /// `allArgRegsCover`: the registers that `call_info` can name, from bit 0 upwards, each with
    /// the machine register that holds it.
    pub fn cover(&self) -> impl Iterator<Item = (StgRegister, &'static str)> + use<> {
        self.cover.iter().flat_map(|&(bank, homes)| {
            (1..).zip(homes).map(move |(number, &home)| (StgRegister { bank, number }, home))
        })
    }

    /// The machine registers that the cover has for `bank`, in order.
    pub const fn homes(&self, bank: Bank) -> &'static [&'static str] {
        let mut rest = self.cover;
        while let [(covered, homes), later @ ..] = rest {
            if *covered as u8 == bank as u8 {
                return homes;
            }
            rest = later;
        }
        &[]
    }

    /// The bank whose registers `bank` uses up.
    pub fn backing(&self, bank: Bank) -> Bank {
        match bank {
            Bank::F | Bank::Xmm if self.floats_overlap => Bank::D,
            bank => bank,
        }
    }

    /// How many registers `bank` has.
    pub fn registers_in(&self, bank: Bank) -> usize {
        self.homes(self.backing(bank)).len()
    }

    /// The bit that stands for `register`. An overlapping Fn has Dn's; a vector register has none.
    pub fn bit(&self, register: StgRegister) -> Option<usize> {
        let covered = StgRegister { bank: self.backing(register.bank), ..register };
        self.cover().position(|(it, _)| it == covered).filter(|_| register.bank != Bank::Xmm)
    }

    /// The stack words that `bytes` take: a value is padded to whole words.
    pub fn words(&self, bytes: u8) -> usize {
        bytes.div_ceil(self.word_bytes).into()
    }

    /// The bits in a word.
    pub fn word_bits(&self) -> usize {
        8 * usize::from(self.word_bytes)
    }

    /// `word` as it lies in memory.
    pub fn bytes_of(&self, word: u64) -> Vec<u8> {
        let mut bytes = word.to_le_bytes()[..self.word_bytes.into()].to_vec();
        if self.byte_order == ByteOrder::Big {
            bytes.reverse();
        }
        bytes
    }
}

impl Default for &Target {
    fn default() -> Self {
        Target::HOST
    }
}

impl fmt::Display for StgRegister {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.bank {
            Bank::Xmm => write!(f, "XMM{}", self.number),
            bank => write!(f, "{bank:?}{}", self.number),
        }
    }
}

//! Which register has which role. The notes assign them one way, and a real Lisp may choose another.

/// A general register, by its number in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Register {
    /// ESP. CALL and RET use it, so no Lisp can give this role to another register.
    pub const CSP: Self = Self(4);

    /// Its bit in a set of registers.
    pub const fn bit(self) -> u16 {
        1 << self.0
    }

    /// The registers of a set, which has a bit for each.
    #[inline]
    pub(super) fn each_in(mut set: u16) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let lowest = (set != 0).then(|| Self(set.trailing_zeros() as u8))?;
            set &= set - 1;
            Some(lowest)
        })
    }
}

/// The register for each role, under the name that the notes give the role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registers {
    /// Holds the function being called, or its fdefn.
    pub lexenv: Register,
    /// Holds the number of arguments or values.
    pub nargs: Register,
    /// Holds the base of the frame in which values are returned.
    pub vals: Register,
    /// Marks the current frame.
    pub cfp: Register,
    /// Carry the first arguments or values. There are at least three.
    pub args: Vec<Register>,
    /// The set of the registers that the runtime keeps for itself, and no function may change.
    pub reserved: u16,
    /// The reserved register that always holds NIL, if there is one.
    pub nil: Option<Register>,
}

impl Default for Registers {
    /// "Values needed for call" in the notes. R12 and R13, which i386 lacks, are as in SBCL.
    fn default() -> Self {
        let [eax, ecx, edx, ebx, ebp, esi, edi, r12, r13] =
            [0, 1, 2, 3, 5, 6, 7, 12, 13].map(Register);
        Self {
            lexenv: eax,
            nargs: ecx,
            vals: ebx,
            cfp: ebp,
            args: vec![edx, edi, esi],
            reserved: r12.bit() | r13.bit(),
            nil: Some(r12),
        }
    }
}

impl Registers {
    /// The name of the role that `register` has, such as `NARGS` or `ARG1`.
    pub fn role(&self, register: Register) -> Option<String> {
        let roles = [
            (self.lexenv, "LEXENV"),
            (self.nargs, "NARGS"),
            (self.vals, "VALS"),
            (self.cfp, "CFP"),
            (Register::CSP, "CSP"),
        ];
        let named = roles.iter().find(|role| role.0 == register).map(|role| role.1.into());
        named.or_else(|| Some(format!("ARG{}", self.args.iter().position(|&it| it == register)?)))
    }

    /// The set of the registers that carry the first of `count` arguments or values.
    #[inline]
    pub(super) fn carriers(&self, count: u8) -> u16 {
        self.args.iter().take(count.into()).fold(0, |set, register| set | register.bit())
    }

    /// The set of the registers that are live at every stop.
    #[inline]
    pub(super) fn always_live(&self) -> u16 {
        Register::CSP.bit() | self.cfp.bit() | self.reserved
    }
}

//! Parses a file into ELF members, and says what is wrong with one that cannot be loaded.

use object::elf::{self, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile, ElfSymbol};
use object::{Architecture, LittleEndian, Object};

/// The most code and data that is loaded.
pub(super) const LARGEST_IMAGE: u64 = 128 << 20;

pub(super) type Elf<'data> = ElfFile<'data, FileHeader64<LittleEndian>>;

/// Why a file cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum LoadError {
    #[error("not an ELF object, archive or shared library")]
    NotElf,
    #[error("the file is truncated or damaged: {0}")]
    Damaged(String),
    #[error("the code is for {0:?}, and callcheck runs x86_64")]
    OtherArchitecture(Architecture),
    #[error("it is an executable or a core file; give the .o, .a or .so that it was linked from")]
    NotLinkable,
    #[error("it is a thin archive, which holds no code; give its members")]
    ThinArchive,
    #[error("unknown relocation type {kind} in {place}")]
    UnknownRelocation { kind: u32, place: String },
    #[error("its code and data take more than {} MiB", LARGEST_IMAGE >> 20)]
    TooLarge,
}

impl From<object::Error> for LoadError {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// The objects in an archive, or else the file itself.
pub(super) fn members(file: &[u8]) -> Result<Vec<Elf<'_>>, LoadError> {
    if file.starts_with(&object::archive::THIN_MAGIC) {
        return Err(LoadError::ThinArchive);
    }
    if !file.starts_with(&object::archive::MAGIC) {
        return Ok(vec![parse(file)?]);
    }
    let archive = ArchiveFile::parse(file)?;
    // An archive cut between two members is well formed, but its index gives it away.
    for symbol in archive.symbols()?.into_iter().flatten() {
        if symbol?.offset().0 >= file.len() as u64 {
            return Err(LoadError::Damaged("its index names a member past the end".into()));
        }
    }
    let contents: Result<Vec<_>, _> = archive.members().map(|member| member?.data(file)).collect();
    contents?.into_iter().filter(|data| data.starts_with(&elf::ELFMAG)).map(parse).collect()
}

fn parse(data: &[u8]) -> Result<Elf<'_>, LoadError> {
    if !data.starts_with(&elf::ELFMAG) {
        return Err(LoadError::NotElf);
    }
    match object::File::parse(data)?.architecture() {
        Architecture::X86_64 => Ok(Elf::parse(data)?),
        other => Err(LoadError::OtherArchitecture(other)),
    }
}

pub(super) fn damaged(what: &str) -> LoadError {
    LoadError::Damaged(what.to_owned())
}

/// Relocations for thread-local storage, which no frame uses and other code in a runtime does.
pub(super) fn is_thread_local(kind: elf::RelocationType) -> bool {
    let classic = elf::R_X86_64_DTPMOD64.0..=elf::R_X86_64_TPOFF32.0;
    let descriptors = elf::R_X86_64_GOTPC32_TLSDESC.0..=elf::R_X86_64_TLSDESC.0;
    classic.contains(&kind.0) || descriptors.contains(&kind.0)
}

/// Whether `symbol` is an IFUNC. Its address is that of a resolver, which the dynamic linker runs to
/// choose the function. Loading runs nothing, so the function is treated as undefined.
pub(super) fn is_ifunc(symbol: &ElfSymbol<FileHeader64<LittleEndian>>) -> bool {
    symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC
}

//! Reads the code of an ELF `.o`, `.a` or `.so` into a [`Binary`], with no linker and without
//! running any of it.

mod file;
mod relocatable;
mod shared;

use object::{Object, ObjectKind, ObjectSymbol};

use crate::host::binary::Binary;
pub use file::LoadError;

/// What was read.
pub struct Loaded {
    /// The code that the roots need.
    pub binary: Binary,
    /// Those of the sought names that the file defines or refers to, in loaded code or not.
    pub mentioned: Vec<String>,
    /// Whether the file is an archive or a shared library, and not one object.
    pub is_library: bool,
}

/// Loads those of `roots` that `file` defines, and whatever they refer to except `boundary`.
pub fn load(
    file: &[u8],
    roots: &[String],
    boundary: &str,
    sought: &[&str],
) -> Result<Loaded, LoadError> {
    let members = file::members(file)?;
    let binary = match members.as_slice() {
        [library] if library.kind() == ObjectKind::Dynamic => shared::link(library)?,
        all if all.iter().all(|member| member.kind() == ObjectKind::Relocatable) => {
            relocatable::link(all, roots, boundary)?
        }
        _ => return Err(LoadError::NotLinkable),
    };
    let symbols =
        members.iter().flat_map(|member| member.symbols().chain(member.dynamic_symbols()));
    let names = symbols.filter_map(|symbol| symbol.name().ok()).filter(|it| sought.contains(it));
    let is_library = file.starts_with(&object::archive::MAGIC)
        || members.iter().any(|member| member.kind() == ObjectKind::Dynamic);
    Ok(Loaded { binary, mentioned: names.map(str::to_owned).collect(), is_library })
}

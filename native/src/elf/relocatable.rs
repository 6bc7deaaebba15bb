//! Links the sections of objects that the roots lead to.

use object::read::elf::{ElfSection, ElfSymbol, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags,
    RelocationTarget, SectionIndex, SymbolKind, SymbolSection, elf,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::{Elf, LARGEST_IMAGE, LoadError, damaged, is_ifunc, is_thread_local};
use crate::host::binary::{Binary, Field, Fixup, Target};
use crate::host::memory::PAGE;

type Header = elf::FileHeader64<LittleEndian>;

/// A section of one member.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SectionId(usize, SectionIndex);

/// What a symbol stands for, before sections have offsets.
#[derive(Clone, Copy)]
enum Definition<'data> {
    In(SectionId, u64),
    Absolute(u64),
    Undefined(&'data str),
}

struct Linker<'data, 'files> {
    members: &'files [Elf<'data>],
    globals: FxHashMap<&'data str, Definition<'data>>,
    offsets: FxHashMap<SectionId, usize>,
    undefined: FxHashMap<&'data str, usize>,
    binary: Binary,
}

pub(super) fn link(members: &[Elf], roots: &[String], boundary: &str) -> Result<Binary, LoadError> {
    let mut linker = Linker {
        members,
        globals: globals(members, roots, boundary),
        offsets: FxHashMap::default(),
        undefined: FxHashMap::default(),
        binary: Binary::default(),
    };
    let root_sections: Vec<_> =
        roots.iter().filter_map(|root| linker.globals.get(root.as_str())?.section()).collect();
    let sections = linker.needed_by(&root_sections)?;
    linker.lay_out(&sections)?;
    for &id in &sections {
        for (offset, relocation) in linker.section(id)?.relocations() {
            linker.relocate(id, offset, &relocation, root_sections.contains(&id))?;
        }
    }
    linker.name_symbols(boundary);
    Ok(linker.binary)
}

/// The definitions that other members see. A root may also be a local label of hand-written code.
fn globals<'data>(
    members: &[Elf<'data>],
    roots: &[String],
    boundary: &str,
) -> FxHashMap<&'data str, Definition<'data>> {
    let roots = FxHashSet::from_iter(roots.iter().map(String::as_str));
    let mut ranked = FxHashMap::default();
    for (member, file) in members.iter().enumerate() {
        for symbol in file.symbols().filter(|it| !it.is_undefined()) {
            let Ok(name) = symbol.name() else { continue };
            if name != boundary && (symbol.is_global() || roots.contains(name)) {
                let found =
                    ((symbol.is_local(), symbol.is_weak()), own_definition(member, &symbol));
                let best = ranked.entry(name).or_insert(found);
                if found.0 < best.0 {
                    *best = found;
                }
            }
        }
    }
    ranked.into_iter().map(|(name, (_, definition))| (name, definition)).collect()
}

fn own_definition<'data>(
    member: usize,
    symbol: &ElfSymbol<'data, '_, Header>,
) -> Definition<'data> {
    match symbol.section() {
        _ if is_ifunc(symbol) => Definition::Undefined(symbol.name().unwrap_or_default()),
        SymbolSection::Section(index) => Definition::In(SectionId(member, index), symbol.address()),
        SymbolSection::Absolute => Definition::Absolute(symbol.address()),
        _ => Definition::Undefined(symbol.name().unwrap_or_default()),
    }
}

impl Definition<'_> {
    fn section(&self) -> Option<SectionId> {
        if let Self::In(section, _) = self { Some(*section) } else { None }
    }
}

impl<'data, 'files> Linker<'data, 'files> {
    fn section(
        &self,
        SectionId(member, index): SectionId,
    ) -> Result<ElfSection<'data, 'files, Header>, LoadError> {
        Ok(self.members[member].section_by_index(index)?)
    }

    fn target(
        &self,
        SectionId(member, _): SectionId,
        relocation: &Relocation,
    ) -> Result<Definition<'data>, LoadError> {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return Ok(Definition::Absolute(0));
        };
        let symbol = self.members[member].symbol_by_index(index)?;
        if symbol.is_local() {
            return Ok(own_definition(member, &symbol));
        }
        let name = symbol.name()?;
        Ok(self.globals.get(name).copied().unwrap_or(Definition::Undefined(name)))
    }

    fn needed_by(&mut self, roots: &[SectionId]) -> Result<Vec<SectionId>, LoadError> {
        let (mut needed, mut pending) = (Vec::new(), Vec::from_iter(roots.iter().rev().copied()));
        while let Some(id) = pending.pop() {
            if self.offsets.insert(id, 0).is_none() {
                needed.push(id);
                for (_, relocation) in self.section(id)?.relocations() {
                    pending.extend(self.target(id, &relocation)?.section());
                }
            }
        }
        Ok(needed)
    }

    /// Read-only sections come first, and writable ones start on a page of their own.
    fn lay_out(&mut self, sections: &[SectionId]) -> Result<(), LoadError> {
        for writable in [false, true] {
            if writable {
                self.binary.writable_from = self.reserve(0, PAGE as u64)?;
            }
            for &id in sections {
                let section = self.section(id)?;
                if section.elf_section_header().sh_flags(LittleEndian).contains(elf::SHF_WRITE)
                    == writable
                {
                    let (offset, data) =
                        (self.reserve(section.size(), section.align())?, section.data()?);
                    self.binary.bytes[offset..offset + data.len()].copy_from_slice(data);
                    self.offsets.insert(id, offset);
                }
            }
        }
        Ok(())
    }

    fn reserve(&mut self, size: u64, alignment: u64) -> Result<usize, LoadError> {
        let offset =
            self.binary.bytes.len().next_multiple_of(alignment.clamp(1, PAGE as u64) as usize);
        let end = size
            .checked_add(offset as u64)
            .filter(|&end| end <= LARGEST_IMAGE)
            .ok_or(LoadError::TooLarge)?;
        self.binary.bytes.resize(end as usize, 0);
        Ok(offset)
    }

    fn place(&mut self, definition: Definition<'data>) -> Target {
        match definition {
            Definition::In(id, offset) => {
                Target::Offset(self.offsets[&id] + offset.min(LARGEST_IMAGE) as usize)
            }
            Definition::Absolute(address) => Target::Absolute(address),
            Definition::Undefined(name) => {
                Target::Undefined(*self.undefined.entry(name).or_insert_with(|| {
                    self.binary.undefined.push(name.to_owned());
                    self.binary.undefined.len() - 1
                }))
            }
        }
    }

    fn relocate(
        &mut self,
        id: SectionId,
        offset: u64,
        relocation: &Relocation,
        holds_root: bool,
    ) -> Result<(), LoadError> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { return Ok(()) };
        let section = self.section(id)?;
        let mut target = self.place(self.target(id, relocation)?);
        let field = match r_type {
            elf::R_X86_64_64 => Field::Absolute64,
            elf::R_X86_64_32 | elf::R_X86_64_32S => Field::Absolute32,
            elf::R_X86_64_PC64 => Field::Relative64,
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => Field::Relative32,
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                let at = self.reserve(8, 8)?;
                self.binary.fixups.push(Fixup { at, field: Field::Absolute64, target, addend: 0 });
                target = Target::Offset(at);
                Field::Relative32
            }
            elf::R_X86_64_NONE => return Ok(()),
            kind if is_thread_local(kind) && !holds_root => return Ok(()),
            kind => {
                return Err(LoadError::UnknownRelocation {
                    kind: kind.0,
                    place: section.name()?.escape_debug().to_string(),
                });
            }
        };
        if offset.saturating_add(field.bytes() as u64) > section.size() {
            return Err(damaged("a relocation lies outside its section"));
        }
        let at = self.offsets[&id] + offset as usize;
        self.binary.fixups.push(Fixup { at, field, target, addend: relocation.addend() });
        Ok(())
    }

    /// Local labels are named too, for the disassembly, but never in place of a global.
    fn name_symbols(&mut self, boundary: &str) {
        let mut members: Vec<_> = self.offsets.keys().map(|id| id.0).collect();
        members.sort_unstable();
        members.dedup();
        for member in members {
            for symbol in
                self.members[member].symbols().filter(|it| it.kind() != SymbolKind::Section)
            {
                let name = symbol.name().unwrap_or_default();
                let definition =
                    self.globals.get(name).copied().unwrap_or(own_definition(member, &symbol));
                if let Definition::In(id, offset) = definition
                    && let Some(&start) = self.offsets.get(&id)
                    && (name == boundary || !name.is_empty() && !name.starts_with(".L"))
                {
                    self.binary
                        .defined
                        .entry(name.to_owned())
                        .or_insert(start.saturating_add(offset as usize));
                }
            }
        }
    }
}

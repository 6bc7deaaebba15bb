//! Adds findings to a corpus. Everything is written under a hidden name and then renamed, so a
//! reader, another campaign or a kill at any moment sees whole files only.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use toml_edit::DocumentMut;

use super::format::CaseFile;
use crate::subject::Case;
use crate::verdict::ReproducerFile;

/// The folder, beside a case file, that holds its stand-alone reproducer.
pub fn reproducer_of(case_file: &Path) -> PathBuf {
    case_file.with_extension("repro")
}

/// Archives `file` with its reproducer. One that is there already is kept, with its marks.
pub fn store<C: Case>(
    corpus: &Path,
    file: &CaseFile<C>,
    reproducer: &[ReproducerFile],
) -> Result<PathBuf> {
    let path = path_for(corpus, file, "toml")?;
    if !reproducer.is_empty() {
        write_folder(&reproducer_of(&path), reproducer)?;
    }
    write_file(&path, file)?;
    Ok(path)
}

/// Gives the file at `path` the marks and records of `file`. Its case, and the user's comments
/// outside the tables that change, stay as they are.
pub fn rewrite<C: Case>(path: &Path, file: &CaseFile<C>) -> Result<()> {
    let rewrite = || {
        let mut kept: DocumentMut = encoding_rs::UTF_8.decode(&fs::read(path)?).0.parse()?;
        let (old, mut new): (toml::Table, DocumentMut) =
            (kept.to_string().parse()?, toml::to_string(file)?.parse()?);
        let wanted = toml::Table::try_from(file)?;
        kept.remove("expected_failure");
        for key in ["format", "expected-failure"] {
            kept[key] = new[key].clone();
        }
        let has_changed = |key: &str| {
            ["failure", "evidence", "control"].contains(&key) && old.get(key) != wanted.get(key)
        };
        kept.retain(|key, _| !has_changed(key));
        new.retain(|key, _| has_changed(key));
        anyhow::Ok(draft(path, &format!("{kept}{new}"))?.persist(path).map(drop)?)
    };
    rewrite().with_context(|| format!("cannot rewrite {}", path.display()))
}

/// A finding that is still being minimised. If the campaign is killed, its file remains.
pub struct Provisional(PathBuf);

impl Provisional {
    /// Archives `file` until a smaller one replaces it.
    pub fn store<C: Case>(corpus: &Path, file: &CaseFile<C>) -> Result<Self> {
        let path = path_for(corpus, file, "unminimised.toml")?;
        write_file(&path, file)?;
        Ok(Self(path))
    }

    /// Removes the file, unless another campaign with the same finding has done so.
    pub fn withdraw(self) {
        fs::remove_file(self.0).ok();
    }
}

fn path_for<C: Case>(corpus: &Path, file: &CaseFile<C>, extension: &str) -> Result<PathBuf> {
    let folder = corpus.join(C::CONVENTION);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder.join(format!("{}.{extension}", file.stem()?)))
}

fn write_file<C: Case>(path: &Path, file: &CaseFile<C>) -> Result<()> {
    let write = || match draft(path, &toml::to_string(file)?)?.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => {
            Err(refused.error.into())
        }
        _ => anyhow::Ok(()),
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A hidden file beside `path` that holds `text`.
fn draft(path: &Path, text: &str) -> Result<NamedTempFile> {
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_data()?;
    Ok(draft)
}

fn write_folder(path: &Path, files: &[ReproducerFile]) -> Result<()> {
    let write = || {
        let draft = tempfile::tempdir_in(path.parent().unwrap_or(path))?;
        files.iter().try_for_each(|file| fs::write(draft.path().join(&file.name), &file.text))?;
        fs::rename(draft.path(), path)
            .or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

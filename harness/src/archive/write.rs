//! Adds findings to a corpus. Everything is written under a hidden name and then renamed, so a
//! reader, another campaign or a kill at any moment sees whole files only.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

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

fn path_for<C: Case>(corpus: &Path, file: &CaseFile<C>, ending: &str) -> Result<PathBuf> {
    let folder = corpus.join(C::CONVENTION);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder.join(format!("{}.{ending}", file.stem()?)))
}

fn write_file<C: Case>(path: &Path, file: &CaseFile<C>) -> Result<()> {
    let write = || {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))?;
        draft.write_all(toml::to_string(file)?.as_bytes())?;
        draft.as_file().sync_data()?;
        match draft.persist_noclobber(path) {
            Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => {
                Err(refused.error.into())
            }
            _ => anyhow::Ok(()),
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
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

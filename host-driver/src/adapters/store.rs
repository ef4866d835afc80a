//! Where a card's profiles outlast its agent.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Draft, values};
use crate::durable;
use crate::settings::FileError;

/// Profiles, by function.
pub type Drafts = BTreeMap<u8, Draft>;

/// Keeps a profile for each function that is an adapter. A call that fails has changed nothing.
pub trait Store: Send {
    fn load(&self) -> Result<Drafts, StoreError>;

    fn save(&mut self, function: u8, draft: &Draft) -> Result<(), StoreError>;

    fn remove(&mut self, function: u8) -> Result<(), StoreError>;

    /// Where a function's profile is, or would be, for a message.
    fn place(&self, function: u8) -> String;
}

/// Why a [`Store`] failed.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Damaged(#[from] FileError),
    #[error(
        "the profile {0:?} is not named after a function; call it 1.toml to 8.toml, or move it"
    )]
    Stray(PathBuf),
    #[error("cannot list the profiles in {0:?} ({1}); give the agent a folder that it may read")]
    Unlisted(PathBuf, io::Error),
    #[error("cannot change the profile {0:?} ({1}); see that the agent may write to that folder")]
    Unwritten(PathBuf, io::Error),
}

/// One that lasts as long as any of its clones, which all have the same profiles.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Drafts>>);

impl MemoryStore {
    fn drafts(&self) -> MutexGuard<'_, Drafts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn load(&self) -> Result<Drafts, StoreError> {
        Ok(self.drafts().clone())
    }

    fn save(&mut self, function: u8, draft: &Draft) -> Result<(), StoreError> {
        self.drafts().insert(function, draft.clone());
        Ok(())
    }

    fn remove(&mut self, function: u8) -> Result<(), StoreError> {
        self.drafts().remove(&function);
        Ok(())
    }

    fn place(&self, function: u8) -> String {
        format!("of function {function}")
    }
}

/// A folder in which `3.toml` is the profile of function 3. It is made when it is first needed.
#[derive(Clone, Debug)]
pub struct FolderStore(PathBuf);

impl FolderStore {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    fn path(&self, function: u8) -> PathBuf {
        self.0.join(format!("{function}.toml"))
    }
}

impl Store for FolderStore {
    fn load(&self) -> Result<Drafts, StoreError> {
        let paths = fs::read_dir(&self.0).and_then(|all| all.map(|it| Ok(it?.path())).collect());
        let mut paths: Vec<_> = match paths {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            paths => paths.map_err(|error| StoreError::Unlisted(self.0.clone(), error))?,
        };
        paths.sort();
        let mut drafts = Drafts::new();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = name.to_ascii_lowercase();
            // Editors and unfinished writes leave hidden files, and files with other endings.
            let Some(stem) = name.strip_suffix(".toml").filter(|it| !it.starts_with('.')) else {
                continue;
            };
            let function = values::function(stem).ok();
            let function = function.filter(|function| self.path(*function) == path);
            let function = function.ok_or_else(|| StoreError::Stray(path.clone()))?;
            drafts.insert(function, Draft::read(&path)?);
        }
        Ok(drafts)
    }

    fn save(&mut self, function: u8, draft: &Draft) -> Result<(), StoreError> {
        let path = self.path(function);
        fs::create_dir_all(&self.0)
            .and_then(|()| durable::replace(&path, &draft.to_toml()))
            .map_err(|error| StoreError::Unwritten(path, error))
    }

    fn remove(&mut self, function: u8) -> Result<(), StoreError> {
        let path = self.path(function);
        durable::remove(&path).map_err(|error| StoreError::Unwritten(path, error))
    }

    fn place(&self, function: u8) -> String {
        format!("{:?}", self.path(function))
    }
}

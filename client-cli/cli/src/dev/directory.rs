//! The `dev` directory: taken only if unused, and given back if the start fails.

use anyhow::{Context, bail};
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub struct Directory {
    root: PathBuf,
    /// What this process put in `root`, to remove on drop.
    contents: Vec<PathBuf>,
    /// `root` and its parents, as far as this process made them, deepest first.
    made: Vec<PathBuf>,
}

impl Directory {
    pub fn claim(given: &Path, replicas: usize) -> anyhow::Result<Self> {
        let root = std::path::absolute(given)?;
        let unusable = || format!("cannot make a cluster in {}", root.display());
        match fs::read_dir(&root).map(|mut entries| entries.next().is_some()) {
            Ok(true) => return refuse(&root),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).with_context(unusable);
            }
            _ => {}
        }
        let made = root.ancestors().take_while(|path| !path.exists()).map(Path::to_owned).collect();
        let mut directory = Self { root: root.clone(), contents: Vec::new(), made };
        fs::create_dir_all(&root).with_context(unusable)?;

        // Of two `dev`s that both found it empty, only one can make owner/.
        let private = [directory.owner(), directory.client()].map(|path| (path, 0o700));
        let replicas: Vec<_> =
            (0..replicas).map(|index| (directory.replica(index), 0o777)).collect();
        for (path, mode) in private.into_iter().chain(replicas) {
            match DirBuilder::new().mode(mode).create(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return refuse(&root),
                created => created.with_context(unusable)?,
            }
            directory.contents.push(path);
        }
        Ok(directory)
    }

    /// Lets the files outlive this process.
    pub fn keep(&mut self) {
        self.contents.clear();
        self.made.clear();
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn owner(&self) -> PathBuf {
        self.root.join("owner")
    }

    pub fn client(&self) -> PathBuf {
        self.root.join("client")
    }

    pub fn replica(&self, index: usize) -> PathBuf {
        self.root.join(format!("replica-{index}"))
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // The error that ended the start is the one to report, so these are dropped.
        for path in &self.contents {
            let _ = fs::remove_dir_all(path);
        }
        for path in &self.made {
            let _ = fs::remove_dir(path);
        }
    }
}

fn refuse(root: &Path) -> anyhow::Result<Directory> {
    let name = root.to_string_lossy();
    // Only suggest removing what `dev` itself made.
    if root.join("owner").is_dir() && root.join("replica-0").is_dir() {
        bail!(
            "{name} already holds a cluster, which `dev` cannot resume. Nothing was changed.\n\
             Name a new directory with --dir, or stop that cluster and discard its data:\n  rm -r {}",
            shlex::try_quote(&name)?
        );
    }
    bail!("{name} is not empty. Nothing was changed. Name a new or empty directory with --dir")
}

//! `agent-tk backup` and `agent-tk restore`.

use agent_tk::Host;
use anyhow::Context;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The backup file; - is stdout or stdin
    file: PathBuf,
    /// The data folder of a server or a fleet that is not running
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
}

pub(crate) fn export(options: &Options) -> anyhow::Result<bool> {
    let Options { file, data_dir } = options;
    let count = if file == "-" {
        Host::backup(data_dir, BufWriter::new(std::io::stdout()))?
    } else {
        // An earlier backup under this name stays whole until the new one is.
        let unwritable = || format!("cannot write {}", file.display());
        let draft = tempfile::NamedTempFile::new_in(std::path::absolute(file)?.parent().unwrap_or(file))
            .with_context(unwritable)?;
        let count = Host::backup(data_dir, BufWriter::new(&draft))?;
        draft.as_file().sync_all().with_context(unwritable)?;
        draft.persist(file).with_context(unwritable).map(|_| count)?
    };
    eprintln!("saved {count} entries of {}", data_dir.display());
    Ok(true)
}

pub(crate) async fn restore(options: &Options) -> anyhow::Result<bool> {
    let Options { file, data_dir } = options;
    let input: Box<dyn BufRead> = match file == "-" {
        true => Box::new(std::io::stdin().lock()),
        false => Box::new(BufReader::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?)),
    };
    eprintln!("restored {} entries into {}", Host::restore(data_dir, input).await?, data_dir.display());
    eprintln!("open missions come back paused, since they may have been done meanwhile; resume or cancel each");
    Ok(true)
}

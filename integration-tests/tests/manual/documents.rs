//! Whole tasks, goals, fleet files, site files and scenarios pass `agent-tk check`.

use crate::page::{Block, Page};
use agent_tk_integration_tests::{Process, Site};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The keys that a task, a goal, a GeoJSON file or a scenario starts with, unlike a reply or another program's file.
const FIRST_KEYS: [&str; 8] = ["name", "visit", "deliver", "search", "type", "fleet", "missions", "uavs_count_base"];

fn is_whole(block: &Block) -> bool {
    let first = block.text.lines().find(|line| !line.starts_with('#') && !["", "{"].contains(line)).unwrap_or_default();
    match block.language.as_str() {
        "toml" => ["[[agent]]", "[[place]]", "place = ["].iter().any(|table| first.starts_with(table)),
        "json" | "yaml" => first.trim_start_matches(['{', '"', ' ']).split(['"', ':']).next().is_some_and(is_first_key),
        _ => false,
    }
}

fn is_first_key(key: &str) -> bool {
    FIRST_KEYS.contains(&key)
}

fn write_empty_script(path: &Path) {
    std::fs::write(path, "#!/bin/sh\n").expect("a writable folder");
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).expect("our own file");
}

/// A block is checked in the folder of the example whose files it names. Its own programs are empty scripts, and so are
/// Python and `logger`, which this machine may lack.
async fn mistakes(site: &Site, page: &Page) -> Vec<String> {
    let examples = std::fs::read_dir(site.path("examples")).expect("the examples").flatten();
    let folders: Vec<_> = examples.map(|entry| entry.path()).collect();
    ["python3", "logger"].into_iter().for_each(|program| write_empty_script(&site.path(program)));
    let path = format!("{}:{}", site.path("").display(), std::env::var("PATH").unwrap_or_default());
    let mut mistakes = Vec::new();
    for block in page.blocks.iter().filter(|block| is_whole(block)) {
        let strings = || block.text.split('"').skip(1).step_by(2);
        let has_its_files = |folder: &&_| strings().any(|name| Path::join(folder, name).is_file());
        let folder = folders.iter().map(|it| it.as_path()).find(has_its_files).map_or(site.path(""), Into::into);
        for program in strings().filter(|it| it.starts_with("./")).map(|name| folder.join(name)) {
            write_empty_script(&program);
        }
        let file = folder.join("block").with_extension(&block.language);
        std::fs::write(&file, &block.text).expect("a writable folder");
        let outcome =
            Process::spawn(site.cli_command(&["check", &file.to_string_lossy()]).env("PATH", &path)).ended().await;
        if outcome.code != Some(0) {
            mistakes.push(format!("{}: {}", page.path.display(), outcome.stderr));
        }
    }
    mistakes
}

#[tokio::test]
async fn every_whole_file_in_a_page_is_valid() {
    let site = crate::site().await;
    for page in Page::all() {
        assert_eq!(mistakes(&site, &page).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_mistake_in_each_kind_of_file_is_found() {
    let blocks = [
        "yaml\nname: seq\nchildren: 3",
        "json\n{\"visit\": {\"gate\": {\"x\": 1}}}",
        "toml\n# A fleet.\n[[agent]]\nnome = 'a'",
        "yaml\nuavs_count_base: many",
    ];
    let page = Page::parse(Path::new("new.md"), &blocks.map(|block| format!("```{block}\n```\n")).concat());
    assert_eq!(mistakes(&crate::site().await, &page).await.len(), blocks.len());
}

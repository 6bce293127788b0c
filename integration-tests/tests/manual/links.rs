//! Links lead somewhere, and the README leads to every page.

use crate::page::Page;
use std::path::Path;

fn broken_links(page: &Page) -> Vec<String> {
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
        crate::root().join(&target).exists()
            && (anchor.is_empty() || Page::read(target).anchors.iter().any(|it| it == anchor))
    };
    let broken = page.links.iter().filter(|link| !link.contains("://") && !resolves(link));
    broken.map(|link| format!("{}: {link}", page.path.display())).collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    assert_eq!(Page::all().iter().flat_map(broken_links).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_missing_file_and_a_missing_anchor_are_found() {
    let links = "[a](guarantees.md#in_doubt) [b](guarantees.md#in-doubt) ![c](../none.png) [d](../README.md)";
    let broken = broken_links(&Page::parse(Path::new("docs/new.md"), links));
    assert_eq!(broken, ["docs/new.md: guarantees.md#in-doubt", "docs/new.md: ../none.png"]);
}

#[test]
fn the_readme_links_every_page() {
    let readme = Page::read("README.md");
    let linked: Vec<&Path> = readme.links.iter().filter_map(|link| link.split('#').next()).map(Path::new).collect();
    let unlinked = Page::all().into_iter().map(|page| page.path);
    let unlinked: Vec<_> = unlinked.filter(|path| *path != readme.path && !linked.contains(&path.as_path())).collect();
    assert!(unlinked.is_empty(), "add {unlinked:?} to the README's tables");
}

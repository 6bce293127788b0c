//! Reading and writing SCs.

use crate::{assert_round_trip, export, network, rows, shape};
use agent_tk::Knowledge;
use agent_tk_network::{Document, add, export_rdf, read_files};
use std::fs;
use std::path::{Path, PathBuf};

async fn load(paths: &[PathBuf]) -> Result<Knowledge, String> {
    let (knowledge, documents) = (Knowledge::in_memory(), read_files(paths).map_err(|cause| cause.to_string())?);
    add(&knowledge, documents.into_iter().map(|(_, document)| document).collect()).await.unwrap();
    Ok(knowledge)
}

#[tokio::test]
async fn each_short_form_means_its_long_form() {
    for (short, long) in [
        ("a -> b; c; <- d", "a -> b;; a -> c;; d -> a"),
        ("a => r: s: b; c", "@x = (a => b);; r -> @x;; s -> @x;; @y = (a => c);; r -> @y;; s -> @y"),
        ("a _=> r:: _b", "r _-> (a _=> _b)"),
        ("a <-_ _b; _<= _c", "_b _-> a;; _c _=> a"),
        ("a -> b (* <- c (* -> d;; *);; *)", "a -> b;; c -> b;; c -> d"),
        ("a -> {b; r: c}", "a -> ..t;; ..t -> b; r: c;; ..t <- sc_node_tuple"),
        ("t = <a; b>", "rrel_1 -> @x = (t -> a);; @x => nrel_basic_sequence: (t -> b);; t <- sc_node_tuple"),
        ("<a; ...>", "<a; ..x>"),
        ("s = [* a -> b;; *]", "s -> a; b; (a -> b);; s <- sc_node_struct"),
        ("a | sc_edge_dcommon#..e | sc_node#b;; r | sc_edge_main#... | sc_edge_dcommon#..e", "a => r: b"),
        ("a ..> b; <~ c; -|> d; </ e; <=> f", "a ~> b;; c ~> a;; d <|- a;; e /> a;; a <=> f"),
        ("[x] => nrel_system_identifier: [n]", "n = [x];; n => nrel_system_identifier: [n]"),
        ("\u{feff}a /* c */ -> // d\r\n\u{a0}[x\r\ny\rz];;\r\n", "`a` -> [x\ny\nz]"),
        ("hall-light->[^\"UInt8: 5\"]", "`hall-light` -> [^\"json: 5\"]"),
    ] {
        let knowledge = network(short).await;
        assert_eq!(shape(&knowledge).await, shape(&network(long).await).await, "{short}");
        assert_round_trip(&knowledge).await;
    }
    assert_ne!(shape(&network("a -> ...; ...").await).await, shape(&network("a -> ..x; ..x").await).await);
}

#[test]
fn a_mistake_names_its_cause_and_place() {
    let deep = format!("a -> {}", "{".repeat(100_000));
    let inner = format!("a {}", "(* -> a ".repeat(100_000));
    for (text, line, column, cause) in [
        ("a -> b;;\nc -> ;;", 2, 6, "expected an element"),
        ("a -> b\nc -> d;;", 1, 7, "expected `;;`"),
        ("é -> [text;;\nb -> [x];;", 1, 6, "not closed"),
        ("a -> b;; /* c", 1, 10, "comment is never closed"),
        ("s = [* a -> b;;", 1, 5, "never closed"),
        ("a -> @x;;", 1, 6, "before it is defined"),
        ("a -> [^\"int8: 128\"]", 1, 6, "does not fit"),
        ("a -> [^\"double: inf\"]", 1, 6, "does not fit"),
        ("a -> e;; e = (a -> b)", 1, 10, "in use"),
        ("a -> \"file://x\"", 1, 6, "only a file"),
        (&deep, 1, 70, "limit of 64"),
        (&inner, 1, 513, "limit of 64"),
    ] {
        let mistake = Document::parse(text).unwrap_err();
        assert!(mistake.message.contains(cause), "{text:.40}: {mistake}");
        assert_eq!((mistake.line, mistake.column), (line, column), "{text:.40}: {mistake}");
    }
}

#[tokio::test]
async fn a_link_reads_files_inside_the_loaded_folder_only() {
    let outer = tempfile::tempdir().unwrap();
    let (root, file) = (outer.path().join("kb"), outer.path().join("kb/rooms/a.SCS"));
    fs::create_dir_all(root.join("rooms")).unwrap();
    fs::write(outer.path().join("secret"), "secret").unwrap();
    fs::write(root.join("note.txt"), "hello").unwrap();
    fs::write(root.join("rooms/image"), [0xff, 0]).unwrap();
    std::os::unix::fs::symlink(outer.path().join("secret"), root.join("rooms/shortcut")).unwrap();
    let with = async |address: &str, path: &Path| {
        fs::write(&file, format!("a -> \"file://{address}\";;")).unwrap();
        Ok::<_, String>(rows(&load(&[path.into()]).await?, "a -> _x").await.remove(0))
    };
    assert_eq!(with("../note.txt", &root).await.unwrap(), "hello");
    assert_eq!(with("image", &file).await.unwrap(), r#"{"base64":"/wA="}"#);
    assert_eq!(with("gone.png", &file).await.unwrap(), "file://gone.png");
    assert!(read_files(&[&file]).unwrap()[0].1.warnings()[0].message.contains("no file gone.png"));
    let absolute = outer.path().join("secret").display().to_string();
    for (address, path) in
        [("../note.txt", &file), ("../../secret", &root), ("../../no", &root), ("shortcut", &root), (&absolute, &root)]
    {
        assert!(with(address, path).await.unwrap_err().contains("outside the folder"), "{address}");
    }
    fs::write(&file, "a -> b;;\na -> c").unwrap();
    assert!(load(&[file]).await.unwrap_err().contains("a.SCS:2: expected `;;`"));
}

#[tokio::test]
async fn a_document_that_cannot_be_written_changes_nothing() {
    let knowledge = network("e = (a -> b);; n = [1]").await;
    let before = export(&knowledge).await;
    let documents = ["c -> d;; n = [2]", "e = (c -> d)"].map(|text| Document::parse(text).unwrap());
    assert!(add(&knowledge, documents.into()).await.unwrap_err().to_string().contains("the name e is taken"));
    assert_eq!(export(&knowledge).await, before);
}

#[tokio::test]
async fn rdf_has_types_relations_and_escaped_text() {
    let knowledge =
        network("fruit -> `red apple`;; `red apple` => nrel_note: [a \"b\"\n]; [^\"int: 3\"];; fruit _-> _x").await;
    let apple = "<urn:agent-tk:red%20apple>";
    let expected = [
        format!("{apple} <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <urn:agent-tk:fruit> ."),
        format!("{apple} <urn:agent-tk:nrel_note> \"a \\\"b\\\"\\n\" ."),
        format!("{apple} <urn:agent-tk:nrel_note> \"3\"^^<http://www.w3.org/2001/XMLSchema#integer> ."),
    ];
    assert_eq!(knowledge.read(export_rdf).await.unwrap().lines().collect::<Vec<_>>(), expected);
}

#[tokio::test]
#[ignore = "needs SCs files of sc-machine and scl-machine in AGENT_TK_SCS_DATA"]
async fn files_of_other_systems_load_and_come_back_the_same() {
    let folder = PathBuf::from(std::env::var_os("AGENT_TK_SCS_DATA").unwrap());
    let files: Vec<PathBuf> = read_files(&[&folder]).unwrap().into_iter().map(|(path, _)| path).collect();
    assert!(files.len() >= 12);
    for file in &files {
        assert_round_trip(&load(std::slice::from_ref(file)).await.unwrap()).await;
    }
    let all = load(&files).await.unwrap();
    assert_round_trip(&all).await;
    for (structure, matches) in [("test_template_1", 1), ("test_template_small", 1), ("if", 1), ("then", 0)] {
        let found = all.read(|graph| {
            let template = agent_tk_network::Template::from_structure(graph, graph.find(structure).unwrap());
            template.unwrap().search(graph, Default::default()).unwrap().rows.len()
        });
        assert_eq!(found.await.unwrap(), matches, "{structure}");
    }
    all.change(agent_tk_network::infer).await.unwrap();
    assert_eq!(rows(&all, "target_node_class -> _x").await, ["argument"]);
    assert_eq!(rows(&all, "visibility_first_global ~> _x;; visibility_second_global ~> _x").await.len(), 1);
    assert!(rows(&all, "visibility_first_local -> _x;; visibility_second_local -> _x").await.is_empty());
    assert_eq!(rows(&all, "test_content_uint8 => nrel_system_identifier: _x").await, ["test_content_uint8"]);
}

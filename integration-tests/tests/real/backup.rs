//! `agent-tk backup` and `agent-tk restore`.

use crate::crew::*;
use crate::damage::files;

#[tokio::test]
async fn a_restored_server_has_its_missions_and_goes_on() {
    let site = crate::site().await;
    let (mut server, _agent) = server_and_worker(&site).await;
    let ended = site.finish(leaf("mark")).await;
    let open = site.accept(leaf("hold")).await;
    noted(&site, &open, &["a started"]).await;
    site.cli(&["backup", "saved", "--data-dir", "server"]).await.expect(1, &["in use by another process"]);
    server.terminate().await.expect(0, &[]);
    site.cli(&["backup", "saved", "--data-dir", "server"]).await.expect(0, &["saved"]);
    let saved = std::fs::read_to_string(site.path("saved")).unwrap();

    site.write("mailed", format!("\u{feff}{}\r\n", saved.replace('\n', "\r\n")));
    site.cli(&["restore", "mailed", "--data-dir", "new"]).await.expect(0, &["restored"]);
    assert_eq!(site.cli(&["backup", "-", "--data-dir", "new"]).await.expect(0, &[]).stdout, saved);
    let _server = site.server(&["--data-dir", "new"]).await;
    assert_eq!(site.status(ended["id"].as_str().unwrap()).await, ended);
    release(&site, &open);
    site.reaches(&open, "succeeded").await;
    assert_eq!(notes(&site, &open), ["a started", "a done"]);
}

#[tokio::test]
async fn a_bad_backup_or_restore_changes_nothing() {
    let site = crate::site().await;
    site.server(&[]).await.terminate().await.expect(0, &[]);
    site.cli(&["backup", "saved", "--data-dir", "server"]).await.expect(0, &[]);
    site.cli(&["backup", "saved", "--data-dir", "typo"]).await.expect(1, &["holds no agent-tk data"]);
    let (saved, before) = (std::fs::read_to_string(site.path("saved")).unwrap(), files(&site.path("server")));
    site.cli(&["restore", "saved", "--data-dir", "server"]).await.expect(1, &["already holds data"]);
    assert!(files(&site.path("server")) == before);
    for (text, cause) in [
        (saved.trim_end().rsplit_once('\n').unwrap().0.to_owned(), "cut short"),
        (saved.replace("boot", "boat"), "changed"),
        (saved.replacen(":1}", ":2}", 1), "format 2"),
        (saved.repeat(2), "after the backup's end"),
        ("name: seq".into(), "line 1"),
    ] {
        site.write("bad", text);
        site.cli(&["restore", "bad", "--data-dir", "new"]).await.expect(2, &[cause]);
        assert!(!site.path("new").exists());
    }
}

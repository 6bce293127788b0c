//! SCs: a refusal names a line of the text, and what is read comes back the same from its export.

#![no_main]

use agent_tk::Knowledge;
use agent_tk_network::{Document, Limits, Template, add, export};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let document = match Document::parse(text) {
        Ok(document) => document,
        Err(mistake) => return assert!((1..=text.split('\n').count()).contains(&mistake.line)),
    };
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (first, second) = (Knowledge::in_memory(), Knowledge::in_memory());
        let Ok(count) = add(&first, vec![document]).await else { return };
        let exported = first.read(export).await.unwrap();
        assert_eq!(add(&second, vec![Document::parse(&exported).unwrap()]).await.unwrap(), count, "{exported}");
        assert_eq!(second.read(export).await.unwrap(), exported);
        if let Ok(template) = Template::parse(text) {
            let mut limits = Limits::default();
            limits.time /= 100;
            let _ = first.read(|graph| template.search(graph, limits)).await;
        }
    });
});

//! Fleet files: a refusal names a line of the file. No adapter is built and no command runs.

#![no_main]

use agent_tk_platform_adapters::Fleet;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Fleet::parse(text, ".".as_ref()) {
        Ok(fleet) => assert!(fleet.names().count() > 0),
        Err(error) => assert!((1..=text.split('\n').count()).contains(&error.mistakes[0].line)),
    }
});

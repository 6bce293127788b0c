//! Every command line of the two programs names subcommands and flags that their `--help` has. None is run.

use crate::page::{Block, Page};
use agent_tk_integration_tests::programs;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

const PROGRAMS: [&str; 2] = ["agent-tk", "agent-tk-delegation-server"];

/// The `--help` of each program and subcommand that has been asked.
#[derive(Default)]
struct Help(BTreeMap<Vec<String>, String>);

impl Help {
    fn of(&mut self, command: &[String]) -> &str {
        self.0.entry(command.into()).or_insert_with(|| {
            let program = if command[0] == PROGRAMS[0] { programs!().cli } else { programs!().server };
            let output = Command::new(program).args(&command[1..]).arg("--help").output().expect("a built program");
            String::from_utf8_lossy(&output.stdout).into()
        })
    }

    /// The first word of a command line that the program does not know.
    fn unknown<'a>(&mut self, line: &'a [String]) -> Option<&'a str> {
        let mut depth = 1;
        while let Some(word) = line.get(depth).filter(|word| word.starts_with(char::is_lowercase))
            && let Some((_, listing)) = self.of(&line[..depth]).split_once("\nCommands:\n")
        {
            let mut rows = listing.lines().take_while(|row| !row.is_empty());
            if !rows.any(|row| row.split_whitespace().next() == Some(word)) {
                return Some(word);
            }
            depth += 1;
        }
        let rows = self.of(&line[..depth]).lines().filter(|row| row.trim_start().starts_with('-'));
        let known: Vec<&str> = rows.filter_map(|row| row.split_whitespace().find_map(flag)).collect();
        line[depth..].iter().filter_map(|word| flag(word)).find(|it| !known.contains(it))
    }

    fn mistakes(&mut self, page: &Page) -> Vec<String> {
        let statements = page.blocks.iter().flat_map(Block::statements).map(|statement| statement.words);
        let mut mistakes = Vec::new();
        for words in statements.chain(page.spans.iter().filter_map(|span| shlex::split(span))) {
            for command in words.split(|word| ["|", "||", "&", "&&", ";"].contains(&word.as_str())) {
                let start = command.iter().position(|word| word != "sudo" && !word.contains('='));
                let line = start.map(|start| &command[start..]).filter(|line| PROGRAMS.contains(&line[0].as_str()));
                if let Some(word) = line.and_then(|line| self.unknown(line)) {
                    mistakes.push(format!("{}: {word} in {}", page.path.display(), command.join(" ")));
                }
            }
        }
        mistakes
    }
}

/// The long flag in a word such as `--wait`, `[--wait]` or `--join[=NAME]`.
fn flag(word: &str) -> Option<&str> {
    let flag = word.trim_start_matches('[').split(|it: char| !it.is_alphanumeric() && it != '-').next()?;
    (flag.starts_with("--") && flag.len() > 2).then_some(flag)
}

#[test]
fn every_command_line_has_real_subcommands_and_flags() {
    let mut help = Help::default();
    assert_eq!(Page::all().iter().flat_map(|page| help.mistakes(page)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_wrong_subcommand_or_flag_is_found_wherever_it_stands() {
    let markdown = "`agent-tk kb qery` `agent-tk delegate FILE [--wait]`\n\
        ```sh\necho 'a\nb' | agent-tk delegate - --wai # --json\nA=b agent-tk-delegation-server \\\n --port 1 &\n```";
    let expected = [
        "new.md: --wai in agent-tk delegate - --wai",
        "new.md: --port in A=b agent-tk-delegation-server --port 1",
        "new.md: qery in agent-tk kb qery",
    ];
    assert_eq!(Help::default().mistakes(&Page::parse(Path::new("new.md"), markdown)), expected);
}

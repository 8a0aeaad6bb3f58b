//! Writes the reference's pages of commands and keys from the program's `--help` and `schema`.

use std::collections::VecDeque;

use serde_json::Value;

use super::expect_page;
use crate::support::Project;

const NOTICE: &str =
    "<!-- Written by tests/integration/docs/generated.rs. Edit the source, not this page. -->";
const SHARED_OPTIONS: &str = "Options for every command:\n";

#[test]
fn the_page_of_commands_is_the_help() {
    let project = Project::without_git();
    let help = |command: &str| {
        let text = project.run(&format!("{command} -h")).ok().stdout;
        text.lines().map(|line| format!("{}\n", line.trim_end())).collect::<String>()
    };
    let overview = help("");
    let mut page = format!("{NOTICE}\n# Commands\n\n```text\n{overview}```\n");
    let listed = overview.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for command in commands.filter(|command| !["", "help"].contains(command)) {
        let text = help(command);
        let (own, rest) = text.split_once(SHARED_OPTIONS).unwrap();
        let is_option = |line: &&str| line.is_empty() || line.starts_with(' ');
        let after: String =
            rest.lines().skip_while(is_option).map(|it| format!("{it}\n")).collect();
        page +=
            &format!("\n## {command}\n\n```text\n{}\n```\n", format!("{own}{after}").trim_end());
    }
    expect_page("docs/reference/commands.md", &page);
}

#[test]
fn the_page_of_keys_is_the_schema() {
    let schema = Project::without_git().run("schema").ok().json();
    let mut page = format!(
        "{NOTICE}\n# Keys of `stackbridge.yaml`\n\n[Configuration](configuration.md) says how they work \
         together. `stackbridge schema` prints the same as a JSON Schema.\n"
    );
    let mut tables = Tables { types: &schema["$defs"], seen: Vec::new(), pending: VecDeque::new() };
    tables.pending.push_back(("Top level", &schema));
    while let Some((title, section)) = tables.pending.pop_front() {
        page += &format!("\n## {title}\n\n| Key | Value | Meaning |\n|---|---|---|\n");
        for (key, field) in section["properties"].as_object().unwrap() {
            let meaning = field["description"].as_str().unwrap_or("UNDOCUMENTED");
            let meaning = meaning.replace('\n', " ").replace('|', "\\|");
            let default = &field["default"];
            let is_worth_showing =
                default.is_string() || default.is_number() || default.is_boolean();
            let meaning = match default.to_string().replace('"', "") {
                shown if is_worth_showing && !shown.is_empty() && !meaning.contains("Default") => {
                    format!("{meaning} Default: `{shown}`.")
                }
                _ => meaning,
            };
            page += &format!("| `{key}` | {} | {meaning} |\n", tables.describe(field));
        }
    }
    expect_page("docs/reference/keys.md", &page);
    assert!(!page.contains("UNDOCUMENTED"), "give each key a doc comment");
}

/// The types that have a table of their own, in the order of their first use.
struct Tables<'a> {
    types: &'a Value,
    seen: Vec<&'a str>,
    pending: VecDeque<(&'a str, &'a Value)>,
}

impl<'a> Tables<'a> {
    /// Says in a few words what a value may be.
    fn describe(&mut self, value: &'a Value) -> String {
        if let Some(name) = value["$ref"].as_str().and_then(|it| it.strip_prefix("#/$defs/")) {
            return self.describe_named(name);
        }
        if let Some(choices) = ["oneOf", "anyOf", "enum"].iter().find_map(|it| value[it].as_array())
        {
            let choices = choices.iter().filter(|it| it["type"] != "null" && !it.is_null());
            return choices.map(|it| self.describe(it)).collect::<Vec<_>>().join(" or ");
        }
        if let Some(word) = value["const"].as_str().or(value.as_str()) {
            return format!("`{word}`");
        }
        if let Some(keys) = value["properties"].as_object() {
            return format!("`{{{}: …}}`", Vec::from_iter(keys.keys().cloned()).join(": …, "));
        }
        match value["type"].as_str().or(value["type"][0].as_str()) {
            Some("array") => format!("list of {}", self.describe(&value["items"])),
            Some("object") if value["additionalProperties"].is_object() => {
                format!("{} by name", self.describe(&value["additionalProperties"]))
            }
            Some("object") => "mapping".to_owned(),
            Some("string") => "text".to_owned(),
            Some("boolean") => "`true` or `false`".to_owned(),
            Some("integer") => "number".to_owned(),
            _ => "any YAML".to_owned(),
        }
    }

    fn describe_named(&mut self, name: &'a str) -> String {
        let definition = &self.types[name];
        if definition["properties"].is_null() {
            return self.describe(definition);
        }
        if !self.seen.contains(&name) {
            self.seen.push(name);
            self.pending.push_back((name, definition));
        }
        format!("[{name}](#{})", name.to_lowercase())
    }
}

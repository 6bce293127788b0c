//! Compiles the schema with protox, so that no `protoc` is needed, and gives each type its JSON form.

use std::error::Error;

/// Fields that hold an enum, which JSON spells by name.
const ENUM_FIELDS: [(&str, &str); 5] = [
    ("LotReport.phase", "Phase"),
    ("Event.kind", "EventKind"),
    ("Event.ending", "Ending"),
    ("Order.want", "Want"),
    ("Resolution.ending", "Ending"),
];

/// Messages whose every field auKsys agent-tk requires.
const WRITTEN_WHOLE: [&str; 5] = ["Cfp", "Offer", "Award", "Confirmation", "Cancel"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=schema");
    let schema = protox::compile(["delegation.proto"], ["schema"])?;
    let mut config = prost_build::Config::new();
    config.type_attribute(".", "#[derive(serde::Serialize, serde::Deserialize)]");
    config.message_attribute(".", "#[serde(default)]");
    config.enum_attribute(".", "#[serde(rename_all = \"snake_case\")]");
    for message in schema.file.iter().flat_map(|file| &file.message_type) {
        for field in &message.field {
            let path = format!(".agent_tk.delegation.{}.{}", message.name(), field.name());
            if !WRITTEN_WHOLE.contains(&message.name()) || (field.proto3_optional() && field.name() != "team_uri") {
                config.field_attribute(path, "#[serde(skip_serializing_if = \"crate::json::is_default\")]");
            } else if field.name() == "signature" {
                config.field_attribute(path, "#[serde(deserialize_with = \"crate::json::ignore\")]");
            } else {
                config.field_attribute(path, "#[serde(deserialize_with = \"crate::json::nullable\")]");
            }
        }
    }
    for (field, name) in ENUM_FIELDS {
        let (write, read) = (format!("crate::json::write::<{name}, _>"), format!("crate::json::read::<{name}, _>"));
        config.field_attribute(field, format!("#[serde(serialize_with = \"{write}\", deserialize_with = \"{read}\")]"));
    }
    Ok(config.compile_fds(schema)?)
}

//! The command table as a page of the manual.

use super::{Access, GROUPS, Table, unsupported};

const INTRODUCTION: &str = "\
# RESP commands

<!-- Generated from the command table: UPDATE_DOCS=1 cargo test -p resp reference -->

`[…]` is optional and `<A | B>` is a choice. Apart from the first section, the commands reply as
those of Redis 7.2 do; [Moving from Redis](redis.md) has the differences and the limits.

| Access | Who may run it |
| --- | --- |
| open | Anyone, even before `AUTH` |
| read | Either token |
| write | The full token, unless memory is full |
| free | The full token, even while memory is full |
| admin | The full token |
";

/// The text of `docs/commands.md`.
pub fn reference() -> String {
    let mut page = String::from(INTRODUCTION);
    for group in GROUPS {
        page +=
            &format!("\n## {}\n\n| Command | Access | Does |\n| --- | --- | --- |\n", group.title);
        let forms = Table::get().supported().flat_map(|command| command.forms());
        for command in forms.filter(|command| command.group == group.name) {
            let access = match command.access {
                Access::Open => "open",
                Access::Read => "read",
                Access::Write => "write",
                Access::Free => "free",
                Access::Admin => "admin",
            };
            let usage = command.usage.replace('|', "\\|");
            page += &format!("| `{usage}` | {access} | {} |\n", command.summary);
        }
    }
    page += "\n## Left out\n\nEach of these answers with an error that says so.\n\n";
    page += "| Tally has no | Commands |\n| --- | --- |\n";
    for (what, names) in unsupported::PARTS {
        page += &format!("| {what} | `{}` |\n", names.replace(' ', "`, `").replace('|', " "));
    }
    page
}

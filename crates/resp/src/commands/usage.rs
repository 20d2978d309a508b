//! What follows from a command's usage, such as `SADD key member [member ...]`.
//!
//! `[…]` is optional and `<A | B>` is a choice. `CLIENT|ID` is a subcommand. The words `key`,
//! `source` and `destination` are keys, and `numkeys` counts the keys that follow it.

/// Positions count from the command's name, as in `COMMAND INFO`.
#[derive(Default)]
pub struct Shape {
    /// How many arguments it needs, after its name and that of any subcommand.
    pub required: usize,
    pub takes_more: bool,
    /// The positions of the first and last keys that stand in fixed places; 0 if there are none.
    pub first_key: usize,
    pub last_key: usize,
    /// After the last, further keys come at this interval; 0 if none do.
    pub key_step: usize,
    pub key_count_at: Option<usize>,
    /// The position of what it looks up in its first key.
    pub element: Option<(usize, Element)>,
}

#[derive(Clone, Copy)]
pub enum Element {
    /// A field or a member.
    Named,
    Offset,
    /// It stands for its register of a HyperLogLog.
    Sketched,
}

impl Shape {
    /// `names` is how many words name the command.
    pub fn of(arguments: &str, names: usize) -> Self {
        let mut shape = Self::default();
        for item in items(arguments) {
            if item.starts_with('[') {
                shape.takes_more = true;
                if item.starts_with("[key ") && shape.key_count_at.is_none() {
                    shape.key_step = item.split(' ').count() - 1;
                }
                if item == "[element ...]" {
                    shape.element = Some((2, Element::Sketched));
                }
                continue;
            }
            let position = names + shape.required;
            shape.required += 1;
            match item {
                "numkeys" => shape.key_count_at = Some(position),
                "key" | "source" | "destination" if shape.key_count_at.is_none() => {
                    shape.first_key = if shape.first_key == 0 { position } else { shape.first_key };
                    shape.last_key = position;
                }
                "field" | "member" if shape.last_key == 1 => {
                    shape.element = Some((position, Element::Named))
                }
                "offset" if shape.last_key == 1 => {
                    shape.element = Some((position, Element::Offset))
                }
                _ => {}
            }
        }
        shape
    }

    #[inline]
    pub fn accepts(&self, count: usize) -> bool {
        count == self.required || (self.takes_more && count > self.required)
    }
}

/// Splits at the spaces that are outside brackets.
fn items(arguments: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_gap = move |symbol| {
        depth += i32::from("[<".contains(symbol)) - i32::from("]>".contains(symbol));
        symbol == ' ' && depth == 0
    };
    arguments.split(is_gap).filter(|item| !item.is_empty())
}

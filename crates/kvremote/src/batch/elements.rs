//! What is known of some elements of a collection.

use kvengine::{Hash, Key};

/// For each element that is known, its value or that it is absent.
#[derive(Default)]
pub struct Elements(Hash);

impl Elements {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, element: &[u8]) -> Option<Option<&[u8]>> {
        self.0.get(element).map(untag)
    }

    pub fn put(&mut self, element: &[u8], value: Option<&[u8]>) {
        let tagged = value.map(|value| Key::new(1).bytes(value)).unwrap_or_default();
        self.0.insert(element, &tagged);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.0.iter().map(|(element, tagged)| (element, untag(tagged)))
    }
}

/// A value follows one byte, so that an empty one differs from none.
fn untag(tagged: &[u8]) -> Option<&[u8]> {
    tagged.get(1..)
}

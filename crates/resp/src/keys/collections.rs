//! Reading and changing hashes, sets and sorted sets. None is ever stored empty.

use std::ops::Deref;

use kvengine::{Hash, Set, Writes, ZSet, keyspace::Value};

use super::Keys;
use crate::error::{Error, Result};

pub trait Collection: Default + 'static {
    fn of(value: &Value) -> Option<&Self>;
    fn of_mut(value: &mut Value) -> Option<&mut Self>;
    fn into_value(self) -> Value;
    fn size(&self) -> usize;
    /// What a missing key reads as.
    fn empty() -> &'static Self;
}

macro_rules! collections {
    ($($type:ident),*) => {$(
        impl Collection for $type {
            #[inline]
            fn of(value: &Value) -> Option<&Self> {
                if let Value::$type(inner) = value { Some(inner) } else { None }
            }

            #[inline]
            fn of_mut(value: &mut Value) -> Option<&mut Self> {
                if let Value::$type(inner) = value { Some(inner) } else { None }
            }

            fn into_value(self) -> Value {
                Value::$type(self)
            }

            #[inline]
            fn size(&self) -> usize {
                self.len()
            }

            fn empty() -> &'static Self {
                static EMPTY: std::sync::LazyLock<$type> = std::sync::LazyLock::new($type::new);
                &EMPTY
            }
        }
    )*};
}

collections!(Hash, Set, ZSet);

impl Keys<'_> {
    /// The key's collection, which is empty if the key is missing.
    #[inline]
    pub fn read<T: Collection>(&self, key: &[u8]) -> Result<&T> {
        match self.get(key) {
            Some(value) => T::of(value).ok_or(Error::WRONG_TYPE),
            None => Ok(T::empty()),
        }
    }

    /// Changes the key's collection, which is made if missing and removed if left empty.
    #[inline]
    pub fn edit<T: Collection, R>(
        &mut self,
        key: &[u8],
        change: impl FnOnce(&mut Editor<T>) -> Result<R>,
    ) -> Result<R> {
        self.purge(key);
        let (space, writes) = self.parts();
        let value = space.values.get_or_insert_with(key, || T::default().into_value());
        let value = T::of_mut(value).ok_or(Error::WRONG_TYPE)?;
        let logged = writes.encoded().len();
        let result = change(&mut Editor { key, value, writes });
        if value.size() == 0 {
            space.remove(key);
            if writes.encoded().len() > logged {
                writes.delete(key);
            }
        }
        result
    }

    /// Stores the result of a `…STORE` command over whatever is there, and gives its size.
    pub fn store<T: Collection>(&mut self, key: &[u8], collection: T) -> usize {
        let size = collection.size();
        if size == 0 {
            self.remove(key);
        } else {
            self.replace(key, collection.into_value(), None);
        }
        size
    }
}

/// A value that records each change made to it. It dereferences to the value, for reading.
pub struct Editor<'a, T> {
    pub(super) key: &'a [u8],
    pub(super) value: &'a mut T,
    pub(super) writes: &'a mut Writes,
}

impl<T> Deref for Editor<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl Editor<'_, Hash> {
    /// Says whether the field is new.
    #[inline]
    pub fn insert(&mut self, field: &[u8], value: &[u8]) -> bool {
        self.writes.hash_put(self.key, field, value);
        self.value.insert(field, value)
    }

    /// Sets a field to what `change` makes of its value, and gives that.
    #[inline]
    pub fn update<V: AsRef<[u8]>>(
        &mut self,
        field: &[u8],
        change: impl FnOnce(Option<&[u8]>) -> Result<V>,
    ) -> Result<V> {
        let value = self.value.update(field, change)?;
        self.writes.hash_put(self.key, field, value.as_ref());
        Ok(value)
    }

    pub fn remove(&mut self, field: &[u8]) -> bool {
        self.value.remove(field).then(|| self.writes.hash_remove(self.key, field)).is_some()
    }
}

impl Editor<'_, Set> {
    #[inline]
    pub fn insert(&mut self, member: &[u8]) -> bool {
        self.value.insert(member).then(|| self.writes.set_add(self.key, member)).is_some()
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        self.value.remove(member).then(|| self.writes.set_remove(self.key, member)).is_some()
    }
}

impl Editor<'_, ZSet> {
    /// Sets a score to what `change` makes of it, unless that is `None` or NaN. Gives the old score
    /// and what `change` gave.
    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        change: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> (Option<f64>, Option<f64>) {
        let mut new = None;
        let old = self.value.update(member, |old| {
            new = change(old);
            new
        });
        if let Some(score) = new.filter(|score| !score.is_nan() && new != old) {
            self.writes.zset_put(self.key, member, score);
        }
        (old, new)
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        self.value.remove(member).map(|_| self.writes.zset_remove(self.key, member)).is_some()
    }
}

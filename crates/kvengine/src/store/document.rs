//! Settings: bytes that every operation reads, and so are decoded only once.

use std::{any::Any, sync::OnceLock};

use super::StoreError;

/// Stored bytes with their decoded form. Writing the key replaces both, so it is never stale.
#[derive(Debug)]
pub struct Document {
    bytes: Box<[u8]>,
    decoded: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Document {
    /// A document that has not been decoded yet.
    pub fn new(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), decoded: OnceLock::new() }
    }

    /// The bytes as stored.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The result of `decode`, which runs on first use. Use one type for each key.
    #[inline]
    pub fn decoded<T: Any + Send + Sync>(
        &self,
        decode: impl FnOnce(&[u8]) -> Result<T, StoreError>,
    ) -> Result<&T, StoreError> {
        let decoded = match self.decoded.get() {
            Some(decoded) => decoded,
            None => {
                let value = decode(&self.bytes)?;
                self.decoded.get_or_init(|| Box::new(value))
            }
        };
        decoded
            .downcast_ref()
            .ok_or_else(|| StoreError::damaged::<T>("it was read as another type"))
    }
}

impl Clone for Document {
    fn clone(&self) -> Self {
        Self::new(&self.bytes)
    }
}

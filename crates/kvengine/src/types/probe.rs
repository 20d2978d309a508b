//! The later steps of a prefetch.

use smallvec::SmallVec;

use super::storage::bucket::Bucket;
use super::storage::prefetch;
use super::zset::Tree;

/// About as many misses as the first cache can hold the lines of.
pub const PREFETCH_LEN: usize = 64;

/// The way to an element, whose next part has started to load.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// The bucket that `step` reads.
    bucket: &'a Bucket,
    step: Step<'a>,
    hash: u32,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Tags,
    Record,
    Index(&'a Tree),
    LeafHandle(&'a Tree),
    Leaf,
}

impl<'a> Probe<'a> {
    #[inline]
    pub(super) fn bucket((hash, bucket): (u32, &'a Bucket)) -> Self {
        prefetch(bucket);
        Self { bucket, step: Step::Tags, hash }
    }

    #[inline]
    pub(super) fn tree(tree: &'a Tree, hash: u32) -> Self {
        let bucket = tree.index_bucket(hash);
        prefetch(bucket);
        Self { bucket, step: Step::Index(tree), hash }
    }

    /// Follows each to its end. A step needs what the one before it loaded, so it is taken for all
    /// of them before the next is taken for any. A few dozen keep the memory busy.
    #[inline]
    pub fn follow_all(probes: impl IntoIterator<Item = Self>) {
        let mut unfinished = SmallVec::<[_; PREFETCH_LEN]>::new();
        probes.into_iter().for_each(|probe| unfinished.push(Some(probe)));
        follow_to_the_end(&mut unfinished);
    }

    /// Starts loading the next part, and gives the rest of the way.
    #[inline(always)]
    fn follow(self) -> Option<Self> {
        let Self { bucket, step, hash } = self;
        match step {
            Step::Tags => bucket.prefetch_tags(),
            Step::Record => bucket.prefetch_record(hash as u8),
            Step::Index(_) => bucket.prefetch::<6>(),
            Step::LeafHandle(tree) => {
                let bucket = tree.likely_leaf(bucket, hash)?;
                prefetch(bucket);
                return Some(Self { bucket, step: Step::Leaf, hash });
            }
            Step::Leaf => bucket.prefetch_all(),
        }
        match step {
            Step::Tags => Some(Self { step: Step::Record, ..self }),
            Step::Index(tree) => Some(Self { step: Step::LeafHandle(tree), ..self }),
            _ => None,
        }
    }
}

fn follow_to_the_end(probes: &mut [Option<Probe>]) {
    while probes.iter().any(Option::is_some) {
        probes.iter_mut().for_each(|probe| *probe = probe.and_then(Probe::follow));
    }
}

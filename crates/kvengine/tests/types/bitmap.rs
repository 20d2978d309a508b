//! `Bitmap`, with its byte and block forms.

use std::collections::BTreeSet;

use kvengine::types::InvalidBlock;

use super::*;

type Model = BTreeSet<u64>;

const BASES: [u64; 6] = [0, 60_000, 1 << 22, (1 << 32) - 3000, 1 << 45, u64::MAX - 70_000];

/// Clusters of each density, which straddle the edges of chunks, groups and pages.
fn sample(rng: &mut Rng) -> Model {
    let mut model = Model::new();
    for _ in 0..rng.usize(..5) {
        let base = BASES[rng.usize(..BASES.len())];
        let len = [1, 12, 150, 900, 3000, 12_000][rng.usize(..6)];
        let span = [len, 70_000, 70_000, 1 << 24, 1 << 40][rng.usize(..5)];
        let offset = |n| base.saturating_add(if span == len { n } else { rng.u64(..=span) });
        model.extend((0..len).map(offset));
    }
    model
}

fn assert_same(bitmap: &Bitmap, model: &Model) {
    assert_eq!(bitmap.len(), model.len() as u64);
    assert!(model.iter().copied().eq(bitmap.iter()));
    let mut rest = model.iter().skip(3);
    bitmap.iter().skip(3).for_each(|offset| assert_eq!(Some(&offset), rest.next()));
    assert_eq!(rest.next(), None);
    assert_eq!((bitmap.min(), bitmap.max()), (model.first().copied(), model.last().copied()));
}

fn blocks(bitmap: &Bitmap, mut from: u64) -> Vec<Vec<u8>> {
    let (mut blocks, mut block) = (Vec::new(), Vec::new());
    while let Some(next) = bitmap.encode_block(from, &mut block) {
        assert!(next > from && block.len() <= Bitmap::BLOCK_LEN_MAX);
        blocks.push(std::mem::take(&mut block));
        from = next;
    }
    assert!(block.is_empty());
    blocks
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn a_bitmap_behaves_like_a_set(seed: u64, universe in universe(), stride in 0..6usize) {
        let (mut bitmap, mut model) = (Bitmap::new(), Model::new());
        for (step, (number, adds)) in steps(seed, universe).enumerate() {
            let offset = number as u64 * [1, 7, 300, 2500, 70_001, 1 << 50][stride];
            assert_eq!(bitmap.contains(offset), model.contains(&offset));
            if adds {
                assert_eq!(bitmap.insert(offset), model.insert(offset));
            } else {
                assert_eq!(bitmap.remove(offset), model.remove(&offset));
            }
            if step % (2 * universe) == 0 {
                assert_same(&bitmap, &model);
            }
        }
    }

    #[test]
    fn queries_from_any_offset_match_the_model(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let model = sample(&mut rng);
        let (bitmap, sorted) = (Bitmap::from_iter(model.clone()), Vec::from_iter(model.clone()));
        let near = sorted.iter().step_by(sorted.len() / 20 + 1).map(|&offset| offset ^ seed & 1);
        for from in near.chain(BASES).chain([u64::MAX]) {
            let (rank, end) = (sorted.partition_point(|&o| o < from), from.saturating_add(70_000));
            assert!(bitmap.iter_from(from).take(50).eq(model.range(from..).take(50).copied()));
            assert_eq!(bitmap.first_clear(from), (from..=u64::MAX).find(|o| !model.contains(o)));
            assert_eq!(bitmap.count_range(from..end), model.range(from..end).count() as u64);
            assert_eq!(bitmap.rank(from), rank as u64);
            assert_eq!(bitmap.select(rank as u64), sorted.get(rank).copied());
        }
    }

    #[test]
    fn algebra_matches_the_standard_library(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let (a, b) = (sample(&mut rng), sample(&mut rng));
        for b in [&(&a | &b) - &sample(&mut rng), b] {
            let (x, y) = (Bitmap::from_iter(a.clone()), Bitmap::from_iter(b.clone()));
            assert_same(&(&x | &y), &(&a | &b));
            assert_same(&Bitmap::union_of([&x, &Bitmap::new(), &y, &x]), &(&a | &b));
            assert_same(&(&x & &y), &(&a & &b));
            assert_same(&(&x - &y), &(&a - &b));
            assert_same(&(&y - &x), &(&b - &a));
            assert_same(&(&x ^ &y), &(&a ^ &b));
            assert_eq!(x.intersection_len(&y), a.intersection(&b).count() as u64);
            assert_eq!(x == y, a == b);
        }
    }

    #[test]
    fn blocks_from_any_offset_add_exactly_the_ones_from_there(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let (source, target) = (sample(&mut rng), sample(&mut rng));
        for from in [0, BASES[rng.usize(..BASES.len())] + rng.u64(..9000)] {
            let mut bitmap = Bitmap::from_iter(target.clone());
            for block in blocks(&source.iter().copied().collect(), from) {
                bitmap.union_block(&block).unwrap();
            }
            assert_same(&bitmap, &source.range(from..).chain(&target).copied().collect());
        }
    }

    #[test]
    fn a_damaged_block_is_refused_whole_or_reads_as_a_sound_bitmap(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        for mut block in blocks(&sample(&mut rng).into_iter().collect(), 0) {
            let at = rng.usize(..block.len()) >> rng.usize(..12);
            if rng.bool() { block.truncate(at) } else { block[at] = rng.u8(..) }
            let mut bitmap = Bitmap::new();
            assert!(bitmap.union_block(&block).is_ok() || bitmap.is_empty());
            assert_same(&bitmap, &bitmap.iter().collect());
        }
    }

    #[test]
    fn the_string_form_reads_and_writes_like_an_array_of_bytes(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let (mut bitmap, mut string) = (Bitmap::new(), vec![0u8; 40_000]);
        for _ in 0..6 {
            let (start, len) = (rng.usize(..20_000), rng.usize(..20_000) >> rng.usize(..12));
            let rarity = rng.u32(..12);
            string[start..start + len].fill_with(|| if rng.u32(..1 << rarity) == 0 { rng.u8(..) } else { 0 });
            bitmap.write_bytes(start as u64, &string[start..start + len]);
            let (start, mut read) = (rng.usize(..20_000), vec![1; rng.usize(..20_000)]);
            bitmap.read_bytes(start as u64, &mut read);
            assert_eq!(read, string[start..start + read.len()]);
        }
        let ones = (0..320_000).filter(|bit| string[*bit as usize / 8] & 0x80 >> (bit % 8) != 0);
        assert_same(&bitmap, &ones.collect());
        assert_eq!(Bitmap::from_bytes(&string), bitmap);
    }
}

#[test]
fn the_block_form_does_not_change() {
    let head = |kind, base: u64| [&[kind][..], &base.to_le_bytes()].concat();
    let gaps = [head(0, 5), vec![1, 0xac, 0x02]].concat();
    assert_eq!(blocks(&Bitmap::from_iter([5, 6, 306]), 0), [gaps]);
    let array = [head(1, 65_536), (0..2000u16).flat_map(u16::to_le_bytes).collect()].concat();
    assert_eq!(blocks(&(65_536..67_536).collect(), 0), [array]);
    let bits = [head(2, 0), vec![0x11; 8192]].concat();
    assert_eq!(blocks(&(0..65_536).step_by(4).collect(), 0), [bits]);

    let overflowing = [head(0, u64::MAX), vec![1]];
    let unsorted = [head(1, 0), vec![2, 0, 1, 0]];
    for bad in [overflowing, unsorted, [head(0, 0), vec![0xff; 30]], [head(3, 0), vec![]]] {
        assert_eq!(Bitmap::new().union_block(&bad.concat()), Err(InvalidBlock));
    }
}

#[test]
fn the_first_zero_is_found_past_full_chunks_and_not_past_the_end() {
    let mut bitmap = Bitmap::from_bytes(&[0xff; 20_000]);
    assert_eq!(bitmap.first_clear(3), Some(160_000));
    bitmap.write_bytes((1 << 61) - 100, &[0xff; 200]);
    assert_eq!((bitmap.len(), bitmap.first_clear(u64::MAX - 9)), (160_800, None));
}

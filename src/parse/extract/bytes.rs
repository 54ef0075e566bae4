//! Tests of short texts, sixteen bytes at a time. Most are too short for a search to pay for its set-up.

/// Whether any byte passes `test`, which must have no branches.
#[inline(always)]
pub fn any(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    any_pair(bytes, bytes, |byte, _| test(byte))
}

/// Whether any byte and the one after it pass `test`, which must have no branches.
#[inline(always)]
pub fn any_neighbours(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> bool {
    let [first @ .., _] = bytes else { return false };
    any_pair(first, &bytes[1..], test)
}

/// The slices have one length. The last block may overlap the one before.
#[inline(always)]
fn any_pair(a: &[u8], b: &[u8], test: impl Fn(u8, u8) -> bool) -> bool {
    #[inline(always)]
    fn block<const N: usize>(a: &[u8], b: &[u8], at: usize, test: impl Fn(u8, u8) -> bool) -> bool {
        let (a, b) = (&a[at..at + N], &b[at..at + N]);
        let mut found = [0u8; N];
        (0..N).for_each(|index| found[index] = u8::from(test(a[index], b[index])).wrapping_neg());
        found != [0; N]
    }
    match a.len() {
        len @ 16.. => {
            (0..len - 16).step_by(16).any(|at| block::<16>(a, b, at, &test))
                || block::<16>(a, b, len - 16, &test)
        }
        len @ 8.. => block::<8>(a, b, 0, &test) | block::<8>(a, b, len - 8, &test),
        len @ 4.. => block::<4>(a, b, 0, &test) | block::<4>(a, b, len - 4, &test),
        _ => a.iter().zip(b).any(|(&a, &b)| test(a, b)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_is_found_wherever_it_is() {
        for (len, at) in (0..50).flat_map(|len| (0..=len).map(move |at| (len, at))) {
            let bytes: Vec<u8> = (0..len).collect();
            assert_eq!(any(&bytes, |byte| byte == at), at < len);
            assert_eq!(any_neighbours(&bytes, |a, b| (a == at) & (b == at + 1)), at + 1 < len);
        }
    }
}

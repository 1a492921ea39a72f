//! Columns of numbers in one buffer, each in as few bits as its range needs.

/// To read a number, this many bytes are loaded, starting with the byte that has its first bit.
const WORD: usize = size_of::<u64>();
/// A number may begin anywhere in that first byte, so only seven bytes' worth is sure to be loaded.
const MOST_BITS: u32 = 56;
const _: () = assert!(firstcall_report::limits::SAMPLE_NS < 1 << MOST_BITS);

/// Columns that are read together, so that the numbers of a row lie side by side.
#[derive(Clone, Debug)]
pub(super) struct Matrix {
    pub(super) columns: usize,
    /// Row after row.
    pub(super) numbers: Vec<u64>,
}

pub(super) struct PackedColumns {
    headers: Vec<Header>,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Header {
    /// Each number is stored as its distance from this one.
    least: u64,
    /// 32 bits are enough, since the limits on a key keep a block under 100 million bits.
    first_bit: u32,
    row_bits: u32,
    mask: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    bytes: &'a [u8],
    header: Header,
}

impl PackedColumns {
    /// The first matrix's columns get the first indexes, then the second's, and so on.
    pub(super) fn of(matrices: &[Matrix]) -> Self {
        let mut headers = Vec::with_capacity(matrices.iter().map(|one| one.columns).sum());
        let mut bytes = Vec::new();
        for matrix in matrices.iter().filter(|one| one.columns > 0) {
            let own = matrix.headers(bytes.len() as u32 * 8);
            matrix.write(&own, &mut bytes);
            headers.extend(own);
        }
        let bytes = [&bytes[..], &[0; WORD]].concat();
        Self { headers, bytes }
    }

    #[inline]
    pub(super) fn column(&self, index: usize) -> Column<'_> {
        Column {
            bytes: &self.bytes,
            header: self.headers[index],
        }
    }

    /// Gives the numbers of one row, by their columns' distance from `first_column`.
    #[inline(always)]
    pub(super) fn row(&self, first_column: usize, row: u32) -> impl Fn(usize) -> u64 {
        let (bytes, headers) = (&self.bytes[..], &self.headers[first_column..]);
        move |index| {
            Column {
                bytes,
                header: headers[index],
            }
            .get(row)
        }
    }
}

impl Matrix {
    fn headers(&self, first_bit: u32) -> Vec<Header> {
        let mut row_bits = 0;
        let header = |column| {
            let numbers = self
                .numbers
                .iter()
                .copied()
                .skip(column)
                .step_by(self.columns);
            let least = numbers.clone().min().unwrap_or_default();
            let bits = u64::BITS - (numbers.max().unwrap_or_default() - least).leading_zeros();
            assert!(bits <= MOST_BITS, "the numbers are too far apart to pack");
            let first_bit = first_bit + row_bits;
            row_bits += bits;
            Header {
                least,
                first_bit,
                row_bits: 0,
                mask: (1 << bits) - 1,
            }
        };
        let mut headers: Vec<_> = (0..self.columns).map(header).collect();
        headers.iter_mut().for_each(|one| one.row_bits = row_bits);
        headers
    }

    fn write(&self, headers: &[Header], bytes: &mut Vec<u8>) {
        let (mut waiting, mut bits) = (0u128, 0);
        for (number, header) in self.numbers.iter().zip(headers.iter().cycle()) {
            waiting |= u128::from(number - header.least) << bits;
            bits += header.mask.trailing_ones();
            if bits >= u64::BITS {
                bytes.extend((waiting as u64).to_le_bytes());
                waiting >>= u64::BITS;
                bits -= u64::BITS;
            }
        }
        bytes.extend(&waiting.to_le_bytes()[..bits.div_ceil(8) as usize]);
    }
}

impl Column<'_> {
    #[inline(always)]
    pub(super) fn get(&self, row: u32) -> u64 {
        let header = &self.header;
        let bit = (header.first_bit + row * header.row_bits) as usize;
        let mut word = [0; WORD];
        word.copy_from_slice(&self.bytes[bit / 8..bit / 8 + WORD]);
        header.least + (u64::from_le_bytes(word) >> (bit % 8) & header.mask)
    }

    /// For a column of indexes into something else.
    #[inline]
    pub(super) fn code(&self, row: u32) -> usize {
        self.get(row) as usize
    }

    /// Keeps those of `rows` whose code `passes`. Unlike `Vec::retain`, it has no branch for the
    /// processor to guess wrongly.
    pub(super) fn retain(self, rows: &mut Vec<u32>, passes: &[bool]) {
        let all = &mut rows[..];
        let mut kept = 0;
        for index in 0..all.len() {
            let row = all[index];
            all[kept] = row;
            kept += usize::from(passes[self.code(row)]);
        }
        rows.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn matrix() -> impl Strategy<Value = Matrix> {
        let ranges = vec((0..=MOST_BITS, any::<u64>()), 0..5);
        (ranges, vec(any::<[u64; 5]>(), 0..40)).prop_map(|(ranges, rows)| {
            let within = |(number, (bits, high)): (u64, &(u32, u64))| {
                high >> bits << bits | number & ((1 << bits) - 1)
            };
            let of_row = |row: [u64; 5]| row.into_iter().zip(&ranges).map(within);
            Matrix {
                columns: ranges.len(),
                numbers: rows.into_iter().flat_map(of_row).collect(),
            }
        })
    }

    proptest! {
        #[test]
        fn every_number_is_read_as_it_was_written(matrices in vec(matrix(), 0..5)) {
            let packed = PackedColumns::of(&matrices);
            let mut first = 0;
            for Matrix { columns, numbers } in matrices {
                for (index, number) in numbers.into_iter().enumerate() {
                    let column = packed.column(first + index % columns);
                    prop_assert_eq!(column.get((index / columns) as u32), number);
                }
                first += columns;
            }
        }
    }

    #[test]
    fn a_column_takes_only_the_bits_of_its_range() {
        let numbers = (1000..1800).flat_map(|n| [u64::MAX, n / 100]).collect();
        let packed = PackedColumns::of(&[Matrix {
            columns: 2,
            numbers,
        }]);
        assert_eq!(packed.bytes.len(), 800 * 3 / 8 + WORD);
    }
}

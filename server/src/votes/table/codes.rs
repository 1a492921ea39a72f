//! A column of dictionary codes, in one byte each for as long as they fit.

#[derive(Clone)]
pub(super) enum Codes {
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
}

impl Default for Codes {
    fn default() -> Self {
        Self::Narrow(Vec::new())
    }
}

impl Codes {
    #[inline]
    pub(super) fn get(&self, row: u32) -> usize {
        match self {
            Self::Narrow(codes) => codes[row as usize].into(),
            Self::Wide(codes) => codes[row as usize] as usize,
        }
    }

    pub(super) fn push(&mut self, code: u32) {
        match (&mut *self, u8::try_from(code)) {
            (Self::Narrow(codes), Ok(code)) => codes.push(code),
            (Self::Narrow(codes), Err(_)) => {
                let widened = codes.iter().map(|&earlier| earlier.into());
                *self = Self::Wide(widened.chain([code]).collect());
            }
            (Self::Wide(codes), _) => codes.push(code),
        }
    }

    /// Keeps those of `rows` whose code `passes`.
    pub(super) fn retain(&self, rows: &mut Vec<u32>, passes: &[bool]) {
        match self {
            Self::Narrow(codes) => keep(rows, codes, passes),
            Self::Wide(codes) => keep(rows, codes, passes),
        }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        match self {
            Self::Narrow(codes) => codes.shrink_to_fit(),
            Self::Wide(codes) => codes.shrink_to_fit(),
        }
    }
}

/// As `Vec::retain`, but without a branch for the processor to guess wrongly.
fn keep<T: Copy + Into<u32>>(rows: &mut Vec<u32>, codes: &[T], passes: &[bool]) {
    let all = &mut rows[..];
    let mut kept = 0;
    for index in 0..all.len() {
        let row = all[index];
        all[kept] = row;
        kept += usize::from(passes[codes[row as usize].into() as usize]);
    }
    rows.truncate(kept);
}

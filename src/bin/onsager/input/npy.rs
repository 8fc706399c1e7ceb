//! NumPy's `.npy` format.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use memmap2::{Mmap, MmapOptions};
use onsager::operator::{Order, Ranks, Shape};

use super::array::set_apart;
use super::columns::Query;
use super::error::{BadCell, Problem};
use super::number::Numbers;
use super::table::{Array, Storage};
use super::target::{Cells, Target};
use super::{BUFFER_BYTES, Data, vector};

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub fn read(reader: BufReader<File>, query: Query) -> Result<Data, Problem> {
    Contents::open(reader)?.numbers(query)
}

pub fn read_share(reader: BufReader<File>, ranks: &dyn Ranks) -> Result<Data, Problem> {
    let mut contents = Contents::open(reader)?;
    let Shape { rows, columns } = contents.shape;
    if contents.order == Order::ColumnMajor {
        return Err(Problem::Unshared(
            "the array is in Fortran order; save numpy.ascontiguousarray of it",
        ));
    } else if rows < ranks.count() {
        return Err(Problem::TooManyRanks { ranks: ranks.count(), rows });
    }
    let own = ranks.share(rows);
    contents.offset += (own.start * columns * contents.element.size) as u64;
    contents.reader.seek(SeekFrom::Start(contents.offset))?;
    contents.shape.rows = own.len();
    let mut data = contents.numbers(Query::default())?;
    data.table.rows = rows;
    Ok(data)
}

pub fn read_target(reader: BufReader<File>, rows: usize) -> Result<Target, Problem> {
    let contents = Contents::open(reader)?;
    if contents.element.is_text() {
        return vector::check_length(contents.words()?, rows, None);
    }
    vector::from_table(&contents.numbers(Query::default())?.table, rows)
}

/// A file at its first value, known to be as long as its header claims.
struct Contents {
    reader: BufReader<File>,
    offset: u64,
    element: Element,
    shape: Shape,
    order: Order,
}

impl Contents {
    fn open(mut reader: BufReader<File>) -> Result<Self, Problem> {
        let metadata = reader.get_ref().metadata()?;
        if !metadata.is_file() {
            return Err(Problem::NpyPipe);
        }
        let header = Header::read(&mut reader).ok_or(Problem::NpyHeader)?;
        let element = Element::parse(&header.descriptor)?;
        let (rows, columns) = match header.shape[..] {
            [rows] => (rows, 1),
            [rows, columns] => (rows, columns),
            _ => return Err(Problem::NpyDimensions(header.shape)),
        };
        if rows == 0 || columns == 0 {
            return Err(Problem::Empty);
        }

        let offset = reader.stream_position()?;
        let bytes = (rows as u128 * columns as u128).saturating_mul(element.size as u128);
        let (needed, found) = (bytes.saturating_add(offset.into()), metadata.len());
        if needed > found.into() {
            return Err(Problem::NpyTruncated { shape: header.shape, needed, found });
        }
        let order = if header.column_major { Order::ColumnMajor } else { Order::RowMajor };
        Ok(Self { reader, offset, element, shape: Shape::new(rows, columns), order })
    }

    fn numbers(self, query: Query) -> Result<Data, Problem> {
        let Self { reader, offset, element, shape, order } = self;
        if element.is_text() {
            return Err(Problem::NpyType("text".into()));
        }
        let storage = element.load(reader, offset, shape.rows * shape.columns)?;
        set_apart(Array { shape, order, storage }, query)
    }

    fn words(mut self) -> Result<Target, Problem> {
        let Shape { rows, columns } = self.shape;
        if rows != 1 && columns != 1 {
            return Err(Problem::NotVector { rows, columns });
        }
        let locate = |bad: BadCell| Problem::NpyEntry { entry: bad.line, fault: bad.fault };
        let (mut cells, mut numbers) = (Cells::default(), Numbers::new('.'));
        let mut bytes = vec![0; self.element.size];
        for entry in 1..=rows * columns {
            self.reader.read_exact(&mut bytes)?;
            cells.push(self.element.text(&bytes).trim(), entry, 0, &mut numbers).map_err(locate)?;
        }
        cells.finish().map_err(locate)
    }
}

struct Header {
    descriptor: String,
    column_major: bool,
    shape: Vec<usize>,
}

impl Header {
    /// Reads `{'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }` and what precedes it.
    fn read(reader: &mut impl Read) -> Option<Self> {
        let mut magic_and_version = [0; 8];
        reader.read_exact(&mut magic_and_version).ok()?;
        let length_bytes = match magic_and_version[MAGIC.len()] {
            1 => 2,
            2 | 3 => 4,
            _ => return None,
        };
        let mut length = [0; 4];
        reader.read_exact(&mut length[..length_bytes]).ok()?;
        let length = u32::from_le_bytes(length) as usize;
        let mut text = (length <= BUFFER_BYTES).then(|| vec![0; length])?;
        reader.read_exact(&mut text).ok()?;

        let text = String::from_utf8_lossy(&text).replace([' ', '\'', '"'], "");
        let after = |key| text.rsplit_once(key).map(|(_, rest)| rest);
        let word_after = |key| after(key)?.split([',', '}']).next();
        let (shape, _) = after("shape:(")?.split_once(')')?;
        let lengths = shape.split_terminator(',');
        Some(Self {
            descriptor: word_after("descr:")?.to_owned(),
            column_major: word_after("fortran_order:")?.to_lowercase().parse().ok()?,
            shape: lengths.map(|n| n.parse().ok()).collect::<Option<_>>()?,
        })
    }
}

/// The type of an array's entries.
struct Element {
    /// NumPy's letter: `b` for booleans, `i` and `u` for integers, `f` for floats, `S` and `U`
    /// for text.
    kind: u8,
    size: usize,
    big_endian: bool,
}

impl Element {
    fn parse(descriptor: &str) -> Result<Self, Problem> {
        let length = descriptor.get(2..).and_then(|digits| digits.parse::<u16>().ok());
        let length = length.filter(|&length| length > 0);
        let unsupported = match *descriptor.as_bytes() {
            [order @ (b'<' | b'>' | b'|'), kind, size]
                if matches!(
                    (kind, size),
                    (b'b' | b'i' | b'u', b'1') | (b'i' | b'u' | b'f', b'2' | b'4' | b'8')
                ) =>
            {
                return Ok(Self { kind, size: (size - b'0').into(), big_endian: order == b'>' });
            }
            [order, kind @ (b'S' | b'U'), ..] if length.is_some() => {
                let size = length.map_or(0, usize::from) * if kind == b'U' { 4 } else { 1 };
                return Ok(Self { kind, size, big_endian: order == b'>' });
            }
            [b'[', ..] => "structured records".to_owned(),
            [_, b'c', ..] => "complex numbers".to_owned(),
            [_, b'O', ..] => "Python objects".to_owned(),
            _ => format!("values of type {descriptor:?}"),
        };
        Err(Problem::NpyType(unsupported))
    }

    fn is_text(&self) -> bool {
        matches!(self.kind, b'S' | b'U')
    }

    /// Decodes bytes or UTF-32, padded with zeros.
    fn text(&self, bytes: &[u8]) -> String {
        let character = |bytes| char::from_u32(self.bits(bytes) as u32);
        let text: String = match self.kind {
            b'S' => String::from_utf8_lossy(bytes).into_owned(),
            _ => bytes
                .chunks(4)
                .map(|it| character(it).unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect(),
        };
        text.trim_end_matches('\0').to_owned()
    }

    fn load(&self, reader: BufReader<File>, offset: u64, count: usize) -> Result<Storage, Problem> {
        use Storage::{Double, MappedByte, MappedDouble, MappedSingle, Single};
        let usable_in_place = self.big_endian == cfg!(target_endian = "big")
            && offset.is_multiple_of(self.size as u64);
        let mapped = || map(reader.get_ref(), offset, count * self.size);
        let spare_bits = 64 - 8 * self.size;
        let signed = |bits: u64| (bits << spare_bits) as i64 >> spare_bits;
        if self.size == 1 {
            let bytes = mapped()?;
            // An unsigned byte below 128 reads as the same signed one.
            if self.kind != b'u' || bytes.is_ascii() {
                return Ok(MappedByte(bytes));
            }
        }
        Ok(match (self.kind, self.size) {
            (b'f', 4) if usable_in_place => MappedSingle(mapped()?),
            (b'f', 8) if usable_in_place => MappedDouble(mapped()?),
            (b'f', 2) => Single(self.convert(reader, count, half_from_bits)?),
            (b'f', 4) => Single(self.convert(reader, count, |bits| f32::from_bits(bits as u32))?),
            (b'f', _) => Double(self.convert(reader, count, f64::from_bits)?),
            (b'i', ..=2) => Single(self.convert(reader, count, |bits| signed(bits) as f32)?),
            (b'i', _) => Double(self.convert(reader, count, |bits| signed(bits) as f64)?),
            (_, ..=2) => Single(self.convert(reader, count, |bits| bits as f32)?),
            (_, _) => Double(self.convert(reader, count, |bits| bits as f64)?),
        })
    }

    fn convert<T>(
        &self,
        mut reader: impl Read,
        count: usize,
        from_bits: impl Fn(u64) -> T,
    ) -> Result<Vec<T>, Problem> {
        let mut values = super::array::with_room(count)?;
        let mut buffer = vec![0; BUFFER_BYTES];
        while values.len() < count {
            let block = &mut buffer[..BUFFER_BYTES.min((count - values.len()) * self.size)];
            reader.read_exact(block)?;
            let entries = block.chunks_exact(self.size);
            values.extend(entries.map(|bytes| from_bits(self.bits(bytes))));
        }
        Ok(values)
    }

    fn bits(&self, bytes: &[u8]) -> u64 {
        let append = |bits, &byte| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }
}

/// Widens an IEEE 754 half-precision float.
fn half_from_bits(bits: u64) -> f32 {
    let sign = if bits >> 15 == 0 { 1.0 } else { -1.0 };
    let fraction = (bits & 0x3ff) as f32 / 1024.0;
    sign * match (bits >> 10 & 0x1f) as i32 {
        0 => fraction * 2f32.powi(-14),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        exponent => (1.0 + fraction) * 2f32.powi(exponent - 15),
    }
}

#[allow(unsafe_code)]
fn map(file: &File, offset: u64, bytes: usize) -> Result<Mmap, Problem> {
    // SAFETY: the map is read-only and lies within the file, whose length has been checked. It is
    // sound as long as no other process changes the file, which the manual asks of the user.
    Ok(unsafe { MmapOptions::new().offset(offset).len(bytes).map(file) }?)
}

//! The parts of an X.509 certificate that `webpki` does not give. It reads only version 3, and the
//! recipe in PostgreSQL's manual makes version 1 with OpenSSL before 3.2.

use sha2::{Digest, Sha256, Sha384, Sha512};

const VERSION_TAG: u8 = 0xA0;
const UTC_TIME_TAG: u8 = 0x17;
const COMMON_NAME: &[u8] = b"\x55\x04\x03";
const ALTERNATIVE_NAMES: &[u8] = b"\x55\x1d\x11";

/// Each field but `signed` and `key` is the contents of its DER element.
pub(super) struct Certificate<'a> {
    whole: &'a [u8],
    pub(super) is_version_1: bool,
    /// What the signature is of.
    pub(super) signed: &'a [u8],
    pub(super) algorithm: &'a [u8],
    pub(super) signature: &'a [u8],
    pub(super) issuer: &'a [u8],
    pub(super) subject: &'a [u8],
    validity: &'a [u8],
    /// The `SubjectPublicKeyInfo`, with its tag.
    pub(super) key: &'a [u8],
    extensions: &'a [u8],
}

struct Element<'a> {
    tag: u8,
    contents: &'a [u8],
    whole: &'a [u8],
}

impl<'a> Certificate<'a> {
    pub(super) fn parse(whole: &'a [u8]) -> Option<Self> {
        let mut outer = elements(elements(whole).next()?.contents);
        let (signed, algorithm, signature) = (outer.next()?, outer.next()?, outer.next()?);
        let mut fields = elements(signed.contents).peekable();
        let is_version_1 = fields.next_if(|field| field.tag == VERSION_TAG).is_none();
        // After the serial number and the algorithm.
        let (issuer, validity) = (fields.nth(2)?, fields.next()?);
        let (subject, key) = (fields.next()?, fields.next()?);
        Some(Self {
            whole,
            is_version_1,
            signed: signed.whole,
            algorithm: algorithm.contents,
            signature: signature.contents.strip_prefix(&[0])?,
            issuer: issuer.contents,
            subject: subject.contents,
            validity: validity.contents,
            key: key.whole,
            extensions: fields.last().map_or(&[], |field| field.contents),
        })
    }

    /// The algorithm of its key, and the key.
    pub(super) fn public_key(&self) -> Option<(&'a [u8], &'a [u8])> {
        let mut parts = elements(elements(self.key).next()?.contents);
        Some((parts.next()?.contents, parts.next()?.contents.strip_prefix(&[0])?))
    }

    /// Whether it holds at `now`, which is in UTC and written `YYYYMMDDhhmmssZ`.
    pub(super) fn is_current(&self, now: &str) -> bool {
        let times = elements(self.validity).map(|time| match (time.tag, time.contents) {
            (UTC_TIME_TAG, text @ [b'0'..=b'4', ..]) => [b"20", text].concat(),
            (UTC_TIME_TAG, text) => [b"19", text].concat(),
            (_, text) => text.to_vec(),
        });
        matches!(&times.collect::<Vec<_>>()[..], [from, to] if (&from[..]..=&to[..]).contains(&now.as_bytes()))
    }

    /// Whether its common name is `host`. As in libpq, that counts only with no alternative names.
    pub(super) fn has_only_the_common_name(&self, host: &str) -> bool {
        let extensions = elements(self.extensions).flat_map(|list| elements(list.contents));
        let mut kinds = extensions.filter_map(|extension| elements(extension.contents).next());
        if kinds.any(|kind| kind.contents == ALTERNATIVE_NAMES) {
            return false;
        }
        let mut attributes = elements(self.subject).flat_map(|set| elements(set.contents));
        let name = attributes.find_map(|attribute| {
            let mut parts = elements(attribute.contents);
            parts.next().filter(|kind| kind.contents == COMMON_NAME).and(parts.next())
        });
        name.is_some_and(|name| match (name.contents.strip_prefix(b"*."), host.split_once('.')) {
            (Some(domain), Some((_, own))) => domain.eq_ignore_ascii_case(own.as_bytes()),
            _ => name.contents.eq_ignore_ascii_case(host.as_bytes()),
        })
    }

    /// RFC 5929's `tls-server-end-point`: the certificate, under the hash that its signature uses.
    pub(super) fn end_point_hash(&self) -> Option<Vec<u8>> {
        let oid = elements(self.algorithm).next()?.contents;
        let rsa = oid.strip_prefix(b"\x2a\x86\x48\x86\xf7\x0d\x01\x01");
        let ecdsa = oid.strip_prefix(b"\x2a\x86\x48\xce\x3d\x04\x03");
        match (rsa, ecdsa) {
            (Some([11]), _) | (_, Some([2])) => Some(Sha256::digest(self.whole).to_vec()),
            (Some([12]), _) | (_, Some([3])) => Some(Sha384::digest(self.whole).to_vec()),
            (Some([13]), _) | (_, Some([4])) => Some(Sha512::digest(self.whole).to_vec()),
            _ => None,
        }
    }
}

/// The DER elements that follow one another in `input`, up to one that is malformed.
fn elements(mut input: &[u8]) -> impl Iterator<Item = Element<'_>> {
    std::iter::from_fn(move || {
        let (header, length) = match *input {
            [_, length @ 0..=0x7F, ..] => (2, usize::from(length)),
            [_, 0x81, length, ..] => (3, usize::from(length)),
            [_, 0x82, high, low, ..] => (4, u16::from_be_bytes([high, low]).into()),
            _ => return None,
        };
        let whole;
        (whole, input) = input.split_at_checked(header + length)?;
        Some(Element { tag: whole[0], contents: &whole[header..], whole })
    })
}

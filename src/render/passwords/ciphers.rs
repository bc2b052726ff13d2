//! Text from `encryptAES`, which looks random and is made from the chart's inputs.

use aws_lc_rs::cipher::{AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use base64::prelude::*;

use crate::object::{text_of, walk};
use crate::render::Rendered;

/// Stands before each key, which follows in hex and ends with an `x`.
const MARK: &str = "bctlcipherkey";

/// A template that prints each key in place of the text that it would encrypt. A key may be computed, so nothing but
/// running the chart can tell it.
pub fn showing_keys(template: &str) -> String {
    template
        .replace("encryptAES", &format!("printf `{MARK}%xx%.0s`"))
        .replace("decryptAES", "printf `%.0s%s`")
}

impl Rendered {
    /// Of a rendering with `shows_cipher_keys`.
    pub fn cipher_keys(&self) -> Vec<Vec<u8>> {
        let mut texts = Vec::new();
        for document in &self.documents {
            walk(&document.value, &mut |_, it| texts.extend(text_of(it)));
        }
        let decoded = texts.iter().filter_map(|it| super::decode(it));
        let texts = Vec::from_iter(decoded.chain(texts.iter().cloned()));
        let marked = texts.iter().flat_map(|it| it.split(MARK).skip(1));
        marked
            .filter_map(|it| hex::decode(it.split_once('x')?.0).ok())
            .collect()
    }
}

/// Whether two new renderings encrypt the same text with one of these keys, and `earlier` does not.
pub fn is_outdated([first, second]: &[String; 2], earlier: &str, keys: &[Vec<u8>]) -> bool {
    keys.iter().any(|key| {
        let plain = decrypt(key, first);
        plain.is_some() && plain == decrypt(key, second) && plain != decrypt(key, earlier)
    })
}

/// Sprig pads or cuts the key to 32 bytes, and puts the IV first.
fn decrypt(password: &[u8], text: &str) -> Option<Vec<u8>> {
    let mut key = password.to_vec();
    key.resize(32, 0);
    let key =
        PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, &key).ok()?).ok()?;
    let mut bytes = BASE64_STANDARD_NO_PAD
        .decode(text.trim_end_matches('='))
        .ok()?;
    let (iv, blocks) = bytes.split_first_chunk_mut::<16>()?;
    Some(
        key.decrypt(blocks, DecryptionContext::Iv128((*iv).into()))
            .ok()?
            .to_vec(),
    )
}

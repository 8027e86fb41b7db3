//! The names of classes in the files that are not Java or Kotlin.

use std::collections::BTreeSet;

use super::facts::dotted_texts;
use crate::adapters::syntax::words;
use crate::repo::paths;

const SETTINGS: &str =
    "conf config dat drl factories feature ftl imports ini json policy properties toml txt vm yaml yml";
/// Any other file in a folder of resources may be text.
const BINARY: &str = "bin bmp bz2 class eot gif gz ico jar jks jpeg jpg mp3 mp4 otf p12 pdf png so tar tgz ttf wav webp \
    woff woff2 xz zip";
/// A generator or another compiler makes classes of these, whose code may name any class simply.
const WITH_CODE: &str = "aj clj cup flex g g4 jflex jj jjt jsp jte xtend";

fn is_among(extensions: &str, path: &str) -> bool {
    extensions.split(' ').any(|extension| extension == paths::extension(path))
}

pub fn may_name_classes(path: &str) -> bool {
    let is_for_packaging = path.contains("/native-image/") || path.contains("/proguard/");
    let is_resource = path.contains("/resources/") && !is_among(BINARY, path);
    let is_known = is_resource || path.ends_with("xml") || is_among(SETTINGS, path) || is_among(WITH_CODE, path);
    !is_for_packaging && (is_known || path.contains("META-INF/"))
}

pub fn names_in(path: &str, text: &str) -> BTreeSet<String> {
    let code = if is_among(WITH_CODE, path) { text } else { "" };
    let simple = words(code).filter(|word| word.starts_with(char::is_uppercase)).map(String::from);
    dotted_texts(text).into_iter().chain(simple).collect()
}

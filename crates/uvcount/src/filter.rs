//! Tells page views by people from robots' requests and static files.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::page::{path_of, split_origin};

/// Parts of the user agents of crawlers, monitors, feed readers and scripts.
/// No browser gives a URL, as polite robots do.
#[rustfmt::skip]
const ROBOT_MARKS: &[&str] = &[
    "bot", "crawl", "spider", "slurp", "scrap", "archiver", "http://", "https://", "ezooms",
    "nutch", "facebookexternalhit", "meta-external", "whatsapp/", "embedly", "preview",
    "mediapartners", "googleother", "google-", "-google", "chatgpt", "claude-", "perplexity",
    "headless", "phantomjs", "lighthouse", "pagespeed", "gtmetrix", "prerender", "selenium",
    "pingdom", "uptime", "monitor", "statuscake", "site24x7", "nagios", "check_http", "zabbix",
    "prometheus", "blackbox", "datadog", "kube-probe", "healthcheck", "health-check", "googlehc",
    "validator", "checker", "link sleuth", "scanner", "nmap", "nikto", "sqlmap", "masscan", "zgrab",
    "censys", "feedparser", "feedfetcher", "feedburner", "feedbin", "feedly", "rss", "subscriber",
    "curl/", "wget", "httpie", "libfetch", "libwww", "python", "aiohttp", "go-http-client",
    "java/", "httpclient", "okhttp", "axios/", "node-fetch", "undici", "guzzle", "php/", "ruby",
    "postman", "powershell", "apachebench", "internal dummy connection", "wordpress/",
];
/// Phones whose names contain a robot's mark.
const PHONES: &[&str] = &["cubot"];

static MARKS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostFirst)
        .build(ROBOT_MARKS.iter().chain(PHONES))
        .expect("a short list of literals always compiles")
});

/// Whether a user agent says that it is a program. A missing one says nothing.
pub(crate) fn is_robot(agent: &[u8]) -> bool {
    MARKS.find_iter(agent).any(|found| found.pattern().as_usize() < ROBOT_MARKS.len())
}

/// Whether a request is for a style, script, image, font, medium or download.
pub(crate) fn is_static(target: &[u8]) -> bool {
    // Most pages have no dot, which this sees at a glance.
    if !target.iter().fold(false, |has_dot, byte| has_dot | (*byte == b'.')) {
        return false;
    }
    let path = path_of(split_origin(target).map_or(target, |(_, rest)| rest));
    let Some(dot) = memchr::memrchr2(b'.', b'/', path).filter(|&at| path[at] == b'.') else {
        return false;
    };
    let mut buffer = [0; 12];
    let Some(extension) = buffer.get_mut(..path.len() - dot - 1) else { return false };
    extension.copy_from_slice(&path[dot + 1..]);
    extension.make_ascii_lowercase();
    #[rustfmt::skip]
    let by_extension = matches!(
        &*extension,
        b"css" | b"js" | b"mjs" | b"map" | b"wasm" | b"webmanifest" | b"json" | b"xml" | b"txt"
            | b"rss" | b"atom" | b"png" | b"jpg" | b"jpeg" | b"gif" | b"webp" | b"avif" | b"svg"
            | b"ico" | b"bmp" | b"tif" | b"tiff" | b"heic" | b"woff" | b"woff2" | b"ttf" | b"otf"
            | b"eot" | b"mp3" | b"mp4" | b"m4a" | b"m4s" | b"m3u8" | b"ts" | b"webm" | b"ogg"
            | b"wav" | b"mov" | b"avi" | b"flv" | b"swf" | b"vtt" | b"pdf" | b"zip" | b"gz"
            | b"tgz" | b"bz2" | b"xz" | b"tar" | b"rar" | b"7z" | b"jar" | b"exe" | b"msi"
            | b"dmg" | b"apk" | b"deb" | b"rpm" | b"iso"
    );
    by_extension
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn robots_are_known_by_their_user_agents() {
        for agent in
            ["Mozilla/5.0 (compatible; bingbot/2.0)", "curl/8.5.0", "ELB-HealthChecker/2.0"]
        {
            assert!(is_robot(agent.as_bytes()), "{agent}");
        }
        for agent in ["Mozilla/5.0 (Linux; Android 9; CUBOT X19) Chrome/90.0", "Lynx/2.9", ""] {
            assert!(!is_robot(agent.as_bytes()), "{agent}");
        }
    }

    #[test]
    fn only_the_extension_of_the_last_segment_makes_a_file_static() {
        assert!(is_static(b"/app.CSS?v=3"));
        for page in ["/", "/node.js/", "/a.html", "/view?file=a.png", "/v1.css/intro"] {
            assert!(!is_static(page.as_bytes()), "{page}");
        }
    }
}

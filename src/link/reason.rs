/// Why a URL was skipped. The order of the variants is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    OutOfScope,
    NotIncluded,
    Excluded,
    TooDeep,
    Nofollow,
    Robots,
    PrivateAddress,
    HostLimit,
    SeedRedirectedAway,
    UrlTooLong,
    PathTooDeep,
    RepeatedSegments,
    TooManyRedirects,
    Hook,
}

impl Reason {
    /// Every reason, in stored order.
    pub const ALL: [Self; 14] = [
        Self::OutOfScope,
        Self::NotIncluded,
        Self::Excluded,
        Self::TooDeep,
        Self::Nofollow,
        Self::Robots,
        Self::PrivateAddress,
        Self::HostLimit,
        Self::SeedRedirectedAway,
        Self::UrlTooLong,
        Self::PathTooDeep,
        Self::RepeatedSegments,
        Self::TooManyRedirects,
        Self::Hook,
    ];

    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::OutOfScope => ("out_of_scope", "scope.stay_in", "outside the scope"),
            Self::NotIncluded => ("not_included", "scope.include", "matches no include pattern"),
            Self::Excluded => ("excluded", "scope.exclude", "matches an exclude pattern"),
            Self::TooDeep => ("too_deep", "scope.max_depth", "too many links from a seed"),
            Self::Nofollow => ("nofollow", "politeness.nofollow", "linked only by nofollow pages"),
            Self::Robots => ("robots", "politeness.robots", "barred by robots.txt"),
            Self::PrivateAddress => {
                ("private_address", "fetch.allow_networks", "on a private address")
            }
            Self::HostLimit => ("host_limit", "scope.max_pages_per_host", "past its host's limit"),
            Self::SeedRedirectedAway => {
                ("seed_redirected_away", "scope.stay_in", "a seed's redirect out of the scope")
            }
            Self::UrlTooLong => ("url_too_long", "scope.max_url_length", "URL too long"),
            Self::PathTooDeep => ("path_too_deep", "scope.max_path_depth", "path too deep"),
            Self::RepeatedSegments => {
                ("repeated_segments", "scope.max_repeated_segments", "path repeats a segment")
            }
            Self::TooManyRedirects => {
                ("too_many_redirects", "scope.max_redirects", "too many redirects in a row")
            }
            Self::Hook => ("hook", "Hooks::on_link", "refused by the program that ran the crawl"),
        }
    }

    /// The fixed code that `stats` and `why` print.
    pub fn code(self) -> &'static str {
        self.words().0
    }

    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.code() == code)
    }

    /// The configuration key that decides it.
    pub fn setting(self) -> &'static str {
        self.words().1
    }

    /// A short phrase for people.
    pub fn describe(self) -> &'static str {
        self.words().2
    }

    /// Whether a rule against endless sites gave it.
    pub fn is_trap(self) -> bool {
        use Reason::{PathTooDeep, RepeatedSegments, TooManyRedirects, UrlTooLong};
        matches!(self, UrlTooLong | PathTooDeep | RepeatedSegments | TooManyRedirects)
    }

    /// Whether it comes from one link, so that any other link replaces it.
    pub(crate) fn is_the_links(self) -> bool {
        matches!(self, Self::Nofollow | Self::Hook)
    }

    /// Whether it comes from the URL's host, so that no other link to the URL can change it.
    pub(crate) fn is_the_hosts(self) -> bool {
        matches!(self, Self::Robots | Self::PrivateAddress | Self::HostLimit)
    }
}

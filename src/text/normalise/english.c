/* How English is read aloud. rules.h describes the form, and tests/data/text has examples.
 *
 * A rule expands only what its context settles. What no rule claims is said as it is written,
 * digits as a number and letters as letters, which a listener can still decode: "12B" is "twelve
 * B". Within a section the rules with the most context come first. */
#include "text/normalise/english_lists.h"

#define AT_WORD (AT_CAPITALS | AT_JOINED | AT_LISTED)
#define AT_AMOUNT (AT_DIGIT | AT_SIGN) /* An amount may start with its point. */
#define AT_MONEY (AT_SIGN | AT_CAPITALS | AT_JOINED | AT_BY_NUMBER)
#define AT_UNIT (AT_WORD | AT_SIGN | AT_BY_NUMBER)

/* clang-format off */
/* ---- Context ---- */
#define START "(?<![\\p{L}\\p{N}])"
#define END "(?![\\p{L}\\p{N}])"
#define ALONE "(?![\\p{L}\\p{N}]|[.,:/]\\d)" /* no part of a longer number */
#define ANY(words) "\\b(?i:" words ")\\b"
#define AFTER(words) "(?<=\\b(?i:" words ") )"
#define BEFORE(words) "(?= (?i:" words ")" END ")"
#define NOT_BEFORE(words) "(?! (?i:" words ")" END ")"
#define EARLIER(words) "(?<=" ANY(words) ".{0,48})"
#define NEAR(words) "(?:(?=.{0,32}" ANY(words) ")|" EARLIER(words) ")"
#define NOT_A_COUNT "(?! ?(?:<unit>|<counted>|<currency>)" END ")"
#define BEFORE_NOUN "(?= (?!<no_noun>" END ")\\p{L})"
#define NOUN_FOLLOWS "(?=(?: \\([^()]{1,24}\\))? (?!(?:<no_noun>|<no_priced_noun>|\\p{L}{2,}(?:ed|ly)|cash(?!" BEFORE_NOUN "))" END ")\\p{L})"
#define IN_EQUATION "(?:(?! (?:and|for|the|where|with) )[^,;])" /* a character of one */
#define OUTSIDE_QUOTES(quote) "(?<!(?:^|[ (—=\\[{])" quote "[^" quote "]{1,120})"

/* ---- Shapes ---- */
#define NAME "\\p{Lu}[\\p{L}']{1,20}"
#define DASH " ?[-–] ?"
#define INTEGER "(?:\\d{1,3}(?:,\\d{3})+(?!\\d)|\\d\\d?(?:,\\d\\d){1,5},\\d{3}(?!\\d)|\\d++)"
#define NUMBER "(?:" INTEGER "(?:\\.\\d++)?|(?<![\\p{L}\\p{N}.)])\\.\\d++)"
#define ROMAN "((?=[MDCLXVI])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3}))" END
#define SMALL_ROMAN "((?=[XVI])X{0,3}(?:I[XV]|V?I{0,3}))" END
#define LOWER_ROMAN "((?=[xvi])x{0,3}(?:i[xv]|v?i{0,3}))" END
#define NTH "(?:st|nd|rd|th|ST|ND|RD|TH)"
#define PATH "[^\\s<>\"()\\[\\]]*[^\\s<>\"()\\[\\].,;:!?'/]"
#define RAISED_DIGITS "⁰¹²³⁴⁵⁶⁷⁸⁹"
#define RAISED "[⁰¹²³⁴-⁹⁺⁻ⁿⁱ]"
#define VARIABLE "(?<![\\p{L}'])\\p{L}"
#define OPERAND "(?:[\\d)\\]]|" VARIABLE ")" /* the end of one */
#define ASCII_SIGN "[!-/:-@\\[-`{-~]"
#define CODE_SIGN "[#-&*+/<=>@\\\\^_|~\\[\\]{}]" /* no punctuation of prose */

#define DAY "(3[01]|[12]\\d|0?[1-9])"
#define MONTH "(1[0-2]|0?[1-9])"
#define ONE_SEPARATOR START "(?=\\d+(?:-\\d+-|/\\d+/|\\.\\d+\\.))"
/* In lower case, "march" and "may" are months only after a word such as "on". */
#define MONTH_NAME "(?:(?!<verb_or_month>" END ")(?i:<month>))"
#define AFTER_MONTH "(?=\\d\\d?(?!\\d))(?:(?<=\\b" MONTH_NAME "\\.? )|(?<=\\b(?i:<before_date>) <verb_or_month> )|(?<=\\b<verb_or_month> )(?=\\d+" NTH "|\\d+,? [12]\\d{3}|\\d++" NO_NOUN_FOLLOWS "))"
#define BEFORE_MONTH "(?<!No\\.? \\d\\d?)(?:(?= " MONTH_NAME END "(?!-(?!<month>)\\p{Lu}))|(?= <verb_or_month>" END ")(?:(?= \\w+ \\d{4})|(?<=\\b(?i:<before_date>)(?: the)? \\w{1,4})))"
#define DAY_RANGE DAY NTH "?(?:[-–]" DAY NTH "?)?" ALONE NOT_A_COUNT
#define SHORT_DATE "(?=\\d\\d?/\\d\\d?" ALONE ")(?<!\\b<takes_on> on )" \
    "(?<=\\b(?i:on|due|until|till|since|dated|expires|<weekday>|\\p{L}{3,6}day|<scheduled> (?:by|for|is)),? )"
#define NO_NOUN_FOLLOWS "(?:(?! \\p{Ll})|(?! of)(?= <no_noun>" END "))"
#define DAYS_JOINED "(?:\\.? ?[-–/&,] ?|\\.? (?:to|through|thru|and|or) )"

#define HOUR "([01]?\\d|2[0-4])"
#define MERIDIEM " ?([AaPp])(?:\\. ?[Mm]\\b\\.?|[Mm]" END ")"
#define TIMER "0?(\\d\\d?):0?(\\d\\d?)(?<=:\\d\\d):0?(\\d\\d?(?<=:\\d\\d)(?:\\.\\d+)?)" ALONE

#define SCALE "(?: (?=\\p{L}{4}|bn|mln|bln|[BM] )|)(<scale>)" END
#define FRACTION "(?<![\\d/])(?=1.[2-9]|2.[3-9]|3.[4-9]|4.[5-9]|5.[6-9]|[67].[89]|\\d.1[026]|\\d\\d?.(?:16|32|64|1000?))" \
    "(\\d\\d?)[/⁄]([2-9]|1[026]|32|64|1000?)"
#define ENDS_FRACTION "(?:" ALONE "|(?=(?:<unit>|<measure>(?:e?s)?)" END "|x\\d))"
#define AFTER_FRACTION(all_but) "(?<=(?<![\\d/]|\\d[ -])(?!" all_but ")(?:<vulgar>|\\d[/⁄]\\d\\d?) ?)"
#define AFTER_AMOUNT "(?<=(?<!(?<!\\d)\\p{L}\\d{0,3})\\d ?|<vulgar> ?|illion |10" RAISED "{1,3} )"
#define UNIT "(?:(<power>)\\.? )?(<unit>)(?:\\^?([²³]|(?<=m|ft|\\^)[23]))?(?:/(<unit>|<period>)(?:(?<!/s)\\^?([²³23])|\\^?[²2]())?)?" \
    "(?:(?<!\\p{L})|" END "(?![&']\\p{L}|\\.\\p{L}))(?:(?<=\\p{L})\\.(?= [\\p{Ll}\\d(]|[,)/]))?"
#define UNIT_WORDS(count) " [{power 1} ][{power 3} ]{unit 2" count "}[ per [{power 5} ]{unit 4}][ squared{copy 6}]"

/* ---- Rules ---- */
#define RULE(when, pattern, words) { when, pattern, words, NULL, NULL }
#define SIGN(signs, pattern, words) { AT_SIGN, pattern, words, NULL, signs }
#define SAID_AS(kinds, pattern, words) { 0, pattern, words, kinds, NULL }
/* A date is said in the dialect's order, however it is written. */
#define DATE(when, pattern, year, month, day, rest, kind) \
    { (when) | IF_MONTH_FIRST, pattern, "{nth_month " #month "} {ordinal " #day "}[, {year " #year "}]" rest, kind, NULL }, \
    { (when) | IF_DAY_FIRST, pattern, "the {ordinal " #day "} of {nth_month " #month "}[ {year " #year "}]" rest, kind, NULL }

static const rule RULES[] = {
    /* ---- What is not for the ear ---- */
    SIGN("[", "\\[S\\d\\]", "{copy 0}"), /* Dia's speakers */
    SIGN("[", "(?<=[.,;:!?\")\\]]|\\p{L}{2}|\\d{4})(?<!\\b<array>|_\\w{1,20}|\\w\\.\\w{1,20}|\\b\\p{Ll}{1,12}\\p{Lu}\\w{0,12}|(?:\\[0\\]|=).{1,60})"
         "(?:\\[[1-9]\\d{0,2}(?:(?:[-–]|, ?)\\d{1,3})*\\]|(?<=[.,\\]])\\[[a-z]\\](?!\\p{L}))++(?! ?[-+*=<>] |\\.\\p{Ll})", ""), /* citations */
    SIGN("[", "\\[(?:(?:citation|clarification) needed|edit|note \\d+)\\]", ""),
    SIGN(".,;", "(?<=\\p{Ll}{3}|\\p{L}[)\"])([.,;])\\d{1,3}(?:[-–,]\\d{1,3}){0,4}(?= \\p{Lu}\\p{Ll}| [AI] |$)", "{copy 1}"), /* notes */
    SIGN(RAISED_DIGITS, "(?<=\\p{Ll}{3}|\\p{L}[.,;:!?\"]{1,2}|\\b(?:1[5-9]|20)\\d\\d)(?<!\\b(?:sin|cos|tan|sec|mol))[⁰¹²³⁴-⁹]+", ""),
    SIGN(":;^", "(?<=^| )(?:[:;]-?[()DP3]|\\^[_.-]?\\^)(?=$|[ .,!])", ""),
    /* Marks that no reader of markup took: a note's, a wiki's heading's, a spoiler's and bold type's. */
    SIGN("[", "(?<=\\p{L}{2}|[.,;:!?\"])\\[\\^\\d{1,3}\\^?\\]", ""),
    SIGN("=", "^={2,3}(?= ?\\p{L}[^=]*={2,3}\\.?$)|(?<=^={2,3}[^=]{1,120})={2,3}(?=\\.?$)", ""),
    SIGN("*|", "(?<![\\w*|])([*|])\\1(?=[^ *|][^*|]{2,120}(?<![ (])\\1\\1)|(?<=(?<![\\w*|])(?:\\*\\*|\\|\\|)[^ *|][^*|]{2,120})(?<![ (])(?:\\*\\*|\\|\\|)", ""),
    SIGN("*", "(?<=\\b(?i:[b-dfhps]|\\p{L}{0,6}sh)|\\bG(?=\\*d))\\*++(?=[cdgk-nst])(?!(?<=\\b[^G*]\\*)." END ")", ""), /* a censored word */
    SIGN("<", "(?<=^|[\\p{L}!.]{2} |\\bI )(?<!\\b<no_noun> )<3+(?=$|[.!](?!\\d)| (?:you|u|it|this)\\b| \\p{Lu}|(?<=\\b(?:I|[Ww]e) <3) )", "heart"),

    /* ---- Signs that are mentioned, as in "the * operator" ---- */
    RULE(AT_SIGN, "(?=" ASCII_SIGN "{1,3}[ '\"])(?<=\\p{L},? ['\"]|\\(['\"])(?!\\.\\.|--|[!?]{2}|['\"])" ASCII_SIGN "{1,3}?(?=['\"](?:[ .,;:)]|$))", "{address 0}"),
    RULE(AT_SIGN, "(?<=^| )(?!['\"])" ASCII_SIGN "{1,3}" BEFORE("<sign_noun>") "(?<=\\b(?i:<determiner>|and|or) .{1,3})", "{address 0}"),
    RULE(AT_SIGN, "(?=" CODE_SIGN "{1,3}(?:[ ,;:)]|\\.?$))(?<=\\b(?i:using|uses|such as|is|except) )(?![<>=~+]=? [$£€]?\\d|& )" CODE_SIGN "{1,3}", "{address 0}"),

    /* ---- Addresses ---- */
    RULE(AT_DIGIT | AT_JOINED, "[\\w.+-]{1,64}@[\\w-]+(?:\\.[\\w-]+)+", "{address 0}"),
    RULE(AT_JOINED, "(?i:https?://|mailto:)(" PATH ")/?", "{address 1}"),
    RULE(AT_JOINED, "[a-z]{2,8}://" PATH, "{address 0}"),
    RULE(AT_JOINED, "([Dd]ot)\\.com" END, "{copy 1} com"),
    RULE(AT_DIGIT | AT_JOINED, "((?:www(?:\\.[\\w-]+)+|(?:[\\w-]{1,63}\\.){1,6}<domain>" END ")(?:(?:/|:(?=\\d))" PATH ")?)/?", "{address 1}"),
    SIGN("~./", "(?<![\\w/<)%°]|\\w\\.|<vulgar>)((?:~|\\.\\.?)?/[\\w.][\\w./-]*\\w)/?", "{address 1}"),
    RULE(AT_JOINED, START "\\p{Lu}:\\\\" PATH, "{address 0}"),

    /* ---- Chapter and verse ---- */
    RULE(AT_DIGIT | AT_CAPITALS, START "([123]|I{1,3})(?= (?:<numbered_scripture>\\.? \\d+:\\d|Corinthians|Thessalonians|Chronicles|Maccabees))", "{nth_book 1}"),
    RULE(AT_BY_NUMBER, "(<scripture>|<numbered_scripture>)\\.?(?= \\d{1,3}:\\d{1,3}(?!\\d|" MERIDIEM "))", "{book_name 1}"),
    RULE(AT_DIGIT, "(?=\\d+:\\d)(?<=\\b(?:<scripture>|<numbered_scripture>)\\.? |\\d:\\d{1,3}[-–]|\\d:\\d{1,3}; )(\\d{1,3}):([1-9]\\d{0,2})(?!\\d|:\\d|" MERIDIEM ")"
         EARLIER("<scripture>|<numbered_scripture>") "(?:[-–](\\d{1,3})" ALONE ")?", "{whole 1} {whole 2}[ to {whole 4}]"),

    /* ---- Dates ---- */
    DATE(AT_DIGIT, "(\\d{4})-" MONTH "-" DAY "T(\\d\\d:\\d\\d(?::\\d\\d)?)(?:\\.\\d+)?(?:Z()" END ")?", 1, 2, 3, " at {read 4}[ UTC{copy 5}]", NULL),
    DATE(AT_DIGIT, "([12]\\d{3})(?:[-/]|\\.(?=\\d\\d\\.\\d\\d))" MONTH "[-/.]" DAY ALONE "(?!-\\d)", 1, 2, 3, "", NULL),
    RULE(AT_DIGIT | IF_DAY_FIRST, ONE_SEPARATOR DAY "[-/.]" MONTH "[-/.]([12]\\d{3}|(?<=/)\\d\\d)" ALONE, "the {ordinal 1} of {nth_month 2} {year 3}"),
    DATE(AT_DIGIT, ONE_SEPARATOR MONTH "[-/]" DAY "[-/]([12]\\d{3}|(?<=/)\\d\\d)" ALONE, 3, 1, 2, "", NULL),
    DATE(AT_DIGIT, ONE_SEPARATOR DAY "[-/.]" MONTH "[-/.]([12]\\d{3}|(?<=/)\\d\\d)" ALONE, 3, 2, 1, "", NULL),
    RULE(AT_DIGIT | IF_DAY_FIRST, SHORT_DATE DAY "/" MONTH ALONE NO_NOUN_FOLLOWS, "the {ordinal 1} of {nth_month 2}"),
    DATE(AT_DIGIT, SHORT_DATE MONTH "/" DAY ALONE NO_NOUN_FOLLOWS, 3, 1, 2, "", NULL),
    DATE(AT_DIGIT, SHORT_DATE DAY "/" MONTH ALONE NO_NOUN_FOLLOWS, 3, 2, 1, "", NULL),
    RULE(AT_DIGIT, "(?<![\\d/])" MONTH "/(?!2000|2048)(20\\d\\d|19\\d\\d)" ALONE, "{nth_month 1} {year 2}"),
    RULE(AT_DIGIT, DAY "([-/]|)((?i:<month>))\\2(\\d{4}|\\d\\d)" ALONE, "the {ordinal 1} of {month 3} {year 4}"),
    RULE(AT_DIGIT, "(\\d{4})[-/]((?i:<month>))[-/]" DAY ALONE, "{month 2} {ordinal 3}, {year 1}"),
    RULE(AT_DIGIT, DAY "-(<month>)" END, "the {ordinal 1} of {month 2}"),
    RULE(AT_JOINED, START "((?i:<month>))[-/.]" DAY "[-/.](\\d{4}|\\d\\d)" ALONE, "{month 1} {ordinal 2}, {year 3}"),
    RULE(AT_JOINED, START "(" MONTH_NAME ")[-/]([12]\\d{3})" ALONE, "{month 1} {year 2}"),
    RULE(AT_JOINED, START "(?=\\p{Lu})(" MONTH_NAME ")-" DAY ALONE "(?!-)", "{month 1} {number 2}"), /* a day, or a year */
    RULE(AT_DIGIT, DAY NTH "?" BEFORE_MONTH "(?<=\\b(?i:the) \\w{1,4})", "{ordinal 1} of"),
    RULE(AT_DIGIT, "(?:" DAY NTH "?(?:" DASH "|/))?" DAY NTH "?" BEFORE_MONTH, "[the {ordinal 1} to ]the {ordinal 2} of"),
    RULE(AT_DIGIT | IF_MONTH_FIRST, AFTER_MONTH DAY_RANGE, "{ordinal 1}[ to {ordinal 2}]"),
    RULE(AT_DIGIT | IF_DAY_FIRST, AFTER_MONTH DAY_RANGE, "the {ordinal 1}[ to the {ordinal 2}]"),
    RULE(AT_DIGIT, "(?=\\d\\d?" ALONE ")(?<=\\b<month> \\d\\d?(?:, \\d\\d?){0,5}(?:,|,? and|,? or| through) )" DAY ALONE NOT_A_COUNT
         "(?:(?=(?:, \\d\\d?){0,5},? (?:and|or) \\d\\d?" ALONE NO_NOUN_FOLLOWS ")|(?<!\\d, \\d\\d?)" NO_NOUN_FOLLOWS NOT_BEFORE("were|are|have|had") ")", "{ordinal 1}"),
    RULE(AT_LISTED | AT_CAPITALS, START "(" MONTH_NAME ")\\.?" DASH "(" MONTH_NAME ")" END "(?:\\.(?= [\\d\\p{Ll}]))?", "{month 1} to {month 2}"),
    RULE(AT_LISTED | AT_BY_NUMBER, "(" MONTH_NAME ")(?:\\.?(?= '?\\d)|(?<=\\p{Lu}\\p{Ll}{2,3})\\.(?= \\p{Ll}))", "{month 1}"),
    RULE(AT_LISTED | AT_BY_NUMBER, "(?<=\\d" NTH "?(?: of)? )(" MONTH_NAME ")" END "(?!-\\p{Lu})(?:\\.(?=,))?", "{month 1}"),
    RULE(AT_LISTED, "(?:Feb|Apr|Aug|Sept?|Oct|Nov|Dec)" END "(?<=\\b(?i:<before_date>|in|to|and) \\w{3,4})", "{month 0}"),
    RULE(AT_WORD, START "((?i:<weekday>|\\p{L}{3,6}day))\\.?" DASH "((?i:<weekday>|\\p{L}{3,6}day))" END "(?:\\.(?=,| [\\d\\p{Ll}]))?", "{weekday 1} to {weekday 2}"),
    RULE(AT_LISTED | AT_CAPITALS, START "(?=\\p{Lu})((?i:<weekday>))\\.?(?=,? (?:\\d\\d?" NTH "? )?" MONTH_NAME END "|[,:]? \\d\\d?(?:[:/]\\d|" NTH "|(?:-\\d\\d?)?" MERIDIEM ")|" DAYS_JOINED "<weekday>" END ")", "{weekday 1}"),
    RULE(AT_LISTED, "(?:(?<=\\b<weekday>" DAYS_JOINED "|\\b(?i:on|next|every|until|open|closed) )|(?=Tue|Thu|Fri|\\w+\\. \\p{Ll}))(<weekday>)" END "(?! \\p{Lu}|-)(?:\\.(?=,| [\\d\\p{Ll}]))?", "{weekday 1}"),

    /* ---- Durations ---- */
    RULE(AT_DIGIT, START "(?=\\d+ ?[dhm]\\p{L}* ?\\d)(?:(\\d{1,3})d ?(?=\\d+ ?h))?(?:(\\d{1,3}) ?h(?:rs?)? ?)?(?:(\\d{1,3}) ?m(?:ins?)? ?)?(?:(\\d\\d?(?:\\.\\d+)?) ?s(?:ecs?)?)?(?<=\\p{L})" END,
         "[{whole 1} {day 1} ][{whole 2} {hour 2} ][{whole 3} {minute 3} ][{number 4} {second 4}]"),
    RULE(AT_DIGIT, START "(\\d\\d?)h00" ALONE, "{whole 1} {hour 1}"),
    RULE(AT_DIGIT, START "(\\d\\d?)h([0-5]\\d)" ALONE, "{whole 1} {hour 1} {year 2}"),
    RULE(AT_DIGIT, "00:00:0?(\\d\\d?(?<=:\\d\\d)(?:\\.\\d+)?)" ALONE "(?<!:00)", "{number 1} {second 1}"),
    RULE(AT_DIGIT, "(?=00:(?!00))(?<!\\bat |\\d )" TIMER "(?! ?(?:UTC|GMT))", "{whole 2} {minute 2} and {number 3} {second 3}"),
    RULE(AT_DIGIT, "(?<!\\bat |\\d |\\b(?i:the|current|local) time(?: is|:) )" TIMER "(?!" MERIDIEM ")" NEAR("<duration_cue>"), "{whole 1} {hour 1}, {whole 2} {minute 2} and {number 3} {second 3}"),
    RULE(AT_DIGIT, "(?<!:)(\\d\\d?):0?(\\d\\d?(?<=:[0-5]\\d)\\.\\d{1,3})" ALONE, "{whole 1} {minute 1} {number 2} {second 2}"),

    /* ---- Ratios and clock times ---- */
    RULE(AT_DIGIT, "(\\d{1,3}):([1-9]\\d{0,2}(?:,?\\d{3})*)" ALONE "(?:(?<=" ANY("ratio|scale|odds|diluted?") "(?: of| is|:)? [\\d:,]{3,12})|" BEFORE("ratio|scale|dilution|split|mix|aspect") ")", "{whole 1} to {whole 2}"),
    RULE(AT_DIGIT, HOUR "(?:[:.](?:00|([0-5]\\d)))?" MERIDIEM, "{whole 1}[ {year 2}] {meridiem 3}"),
    RULE(AT_DIGIT, "(\\d\\d?:[0-5]\\d):00" ALONE, "{read 1}"),
    RULE(AT_DIGIT, "(\\d\\d?:[0-5]\\d):0?([1-5]?\\d(?<=:\\d\\d)(?:\\.\\d+)?)(?:" MERIDIEM "|" ALONE ")", "{read 1} and {number 2} {second 2}[ {meridiem 3}]"),
    RULE(AT_DIGIT, "(?<!:)(?:00|24|(?<=\\bat )0):00" ALONE "(?: midnight)?", "midnight"),
    RULE(AT_DIGIT, MONTH ":00" ALONE "(?: o'clock)?", "{whole 1} o'clock"),
    RULE(AT_DIGIT, HOUR ":00" ALONE, "{whole 1} hundred"),
    RULE(AT_DIGIT, "(\\d\\d?):([0-5]\\d)(?!\\d|,\\d{3})", "{whole 1} {year 2}"),
    RULE(AT_DIGIT, "(?<![\\d.])" HOUR "\\.(?:00|([0-5]\\d))" ALONE NOT_A_COUNT "(?:" BEFORE("<after_time>|<zone>") "|(?=(?:" DASH "| to )\\d\\d?(?:\\.\\d\\d)?" MERIDIEM ")|(?<=" ANY("<timed>") "(?: \\w{1,9}){0,2} (?:at|for|by) [\\d.]{4,5}))", "{whole 1}[ {year 2}]"),
    RULE(AT_DIGIT, "([01]\\d|2[0-3])(?:00()|([0-5]\\d))(?= ?<zone>" END ")", "{year 1} [hundred{copy 2}][{year 3}]"),

    /* ---- Money ---- */
    SIGN("£", "£(" INTEGER "),? (\\d\\d?)s\\.?(?:,? (\\d\\d?)d" END "\\.?|" END ")", "{number 1} {pound 1} {whole 2} {shilling 2}[ and {whole 3} {penny 3}]"),
    RULE(AT_DIGIT, "(\\d\\d?)s\\.?,? (\\d\\d?)d" END "\\.?", "{whole 1} {shilling 1} and {whole 2} {penny 2}"),
    RULE(AT_DIGIT, "(1?\\d)s\\.(?:(?<=pounds \\d\\d?s\\.)|(?=,| \\p{Ll})" NEAR("<price_cue>|\\d\\d?d") ")", "{whole 1} {shilling 1}"),
    RULE(AT_DIGIT, "(1?\\d)d\\.(?=,| \\p{Ll}|$)" NEAR("<price_cue>|\\d\\d?s"), "{whole 1} {penny 1}"),
    RULE(AT_CAPITALS, "(?<=\\b\\p{Lu}{3}/)<currency>" END, "{copy 0}"), /* a rate of exchange */
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER ")(?:" SCALE ")?(?:[-–]| to (?=\\1.{1,6} \\w{1,3}illion))\\1?(" NUMBER ")(?:" SCALE "|" ALONE "(?<!\\.\\d\\d))(?! ?[-+*=] ?[\\d$£€])(?<!= ?\\S{3,24})",
         "{number 2}[ {scale 3}] to {number 4}[ {scale 5}] {currency 1 0}"),
    /* An amount before a noun is singular, as in "the $10 fee". */
    RULE(AT_MONEY, START "(?=<currency> ?[\\d.])(?:(?<=(?:\\b(?i:an?|the|its|their|his|her|our|your)|(?<!\\b(?i:it|that|he|she|there|here|what))'s) (?:(?:<before_price>|\\p{Ll}{3,10}(?:al|lar|ed|ive|ing)|\\w{1,6}-year),? )?)()|)"
         "(<currency>) ?(" NUMBER ")(?:" SCALE "|(?<!\\.\\d\\d)(?! <scale>" END "))" NOUN_FOLLOWS "(?:\\1|(?=(?: \\([^()]{1,24}\\))? <priced>" END "))", "{number 3}[ {scale 4}] {currency 2}"),
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER ")(?:" SCALE ")? dollar" END, "{number 2}[ {scale 3}] {currency 1}"),
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER ")(?:-(?=\\w{1,3}illion))?" SCALE "(?: dollars)?", "{number 2} {scale 3} {currency 1 0}"),
    RULE(AT_MONEY, START "(<currency>) ?(" INTEGER ")\\.00(?!\\d)", "{number 2} {currency 1 2}"),
    RULE(AT_MONEY, START "(<coin>) ?0?\\.(?:0(\\d)|(\\d\\d))(?!\\d)", "[{whole 2} {coin 1 2}][{whole 3} {coin 1 3}]"),
    RULE(AT_MONEY, START "(<coin>) ?(" INTEGER ")\\.(?:0(\\d)|(\\d\\d))(?!\\d)", "{number 2} {currency 1 2} and [{whole 3} {coin 1 3}][{whole 4} {coin 1 4}]"),
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER "|\\.\\d+)(?: dollars)?", "{number 2} {currency 1 2}"),
    RULE(AT_DIGIT, "(" NUMBER "(?: \\w{1,3}illion)?) ?(<currency>)" END "(?! ?\\d)", "{read 2 1}"),
    RULE(AT_DIGIT, "(" NUMBER ")p" END "(?<!\\b<picture_lines>p)" NEAR("<price_cue>"), "{number 1} pence"),
    RULE(AT_DIGIT | IF_DAY_FIRST, "(\\d\\d?(?:\\.\\d+)?)p" END, "{number 1} pence"),
    SIGN("/", "(?<=\\d|\\dk|illion)/(<period>)" END, " per {period 1}"),
    SIGN("/", "(?<=\\d \\p{Ll}{1,12}|\\d ?\\p{L}{1,4}/\\p{L}{1,4}[²³]?)/(<unit>|<period>)" END, " per {unit 1}"),

    /* ---- Telephone numbers and other codes ---- */
    RULE(AT_AMOUNT, "(?:\\+?1[ .-])?(?:\\(\\d{3}\\)[ -]?|\\d{3}[.-])\\d{3}[ .-]\\d{4}" ALONE "(?!-\\d)", "{digits 0}"),
    SIGN("+", "\\+\\d{1,3}(?:(?:[ .-]\\(?\\d{1,6}\\)?){2,6}|\\d{7,12})" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "(?:1-)?[89]\\d\\d(?:-\\d{3})?(?=-\\p{Lu}{2,}[\\p{Lu}\\d-]{2})", "{digits 0},"),
    RULE(AT_DIGIT, "0\\d{2,4}(?:[ -]\\d{3,6}){1,2}" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "(?<!\\d )(?:(?:1 )?[2-9]\\d\\d )?[2-9]\\d\\d \\d{4}" ALONE "(?! \\d)" NOT_A_COUNT "(?:(?<!00| (?:19|20)\\d\\d)|(?<=\\d{3} \\d{3} \\d{4})|" EARLIER("<dialled>") ")", "{digits 0}"),
    RULE(AT_DIGIT, "(?!\\d\\d0-\\d\\d[05]0|[89]\\d\\d-1\\d{3})\\d{3}-\\d{4}" ALONE "(?!-\\d)" NOT_A_COUNT, "{digits 0}"),
    RULE(AT_DIGIT, "(?=[\\d-]{10})\\d+(?:-\\d+){2,}" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "\\d{4}(?: \\d{4}){3}" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "(?=[1-5]\\d\\d ?\\(?\\p{L})(40[13]|457|501)(?: ?\\((\\p{L})\\)|([kb])" END NOT_A_COUNT ")", "{pairs 1} [{letters 2}][{letters 3}]"),
    RULE(AT_DIGIT, "(?=\\d{3})(?<=\\b(?i:status|error|exit|response|HTTP) code:? )[1-5]\\d\\d" ALONE, "{pairs 0}"),
    RULE(AT_DIGIT, "(?=\\d{3})(?<=\\b(?i:<dialled>)(?: number| no\\.)?(?: is| was)?:? #?)\\d{3,}(?:[ -]\\d{3,4}(?!\\d))*" ALONE NOT_A_COUNT, "{digits 0}"),
    RULE(AT_DIGIT, "\\d{3,4}" ALONE "(?<=\\b(?i:end(?:s|ing)(?: in| with)?) \\d{3,4}|\\b(?i:digits)(?: are|:)? \\d{4}|[*•xX]{2} ?\\d{4})" EARLIER("<has_digits>"), "{digits 0}"),
    RULE(AT_DIGIT, "(?=\\d{5})(?<=\\b(?i:<serial>)(?: number| no\\.| ID)?(?: is| was)?:? #?|#)\\d++" ALONE NOT_A_COUNT, "{digits 0}"),
    RULE(AT_DIGIT, "\\d{4,8}(?= is your (?:\\w+ ){0,3}(?i:<dialled>))", "{digits 0}"),
    RULE(AT_DIGIT, "(?=\\d{5}(?!\\d))(?<=\\p{L},? [A-Z]{2},? |, <state_name>,? )\\d{5}(?:-\\d{4})?" ALONE NOT_A_COUNT, "{digits 0}"),
    RULE(AT_DIGIT, "0[xX]\\p{AHex}+" END, "{letters 0}"),
    SIGN("#", "#(?=\\d*[a-fA-F])(?=[a-fA-F]*\\d|[A-F]{6})(\\p{AHex}{6})" END, "hash {letters 1}"),
    RULE(AT_DIGIT | AT_JOINED, START "(?=\\p{AHex}*\\d[a-fA-F]+\\d)\\p{AHex}{7,}" END, "{letters 0}"),
    RULE(AT_DIGIT, "(?=\\d{4})(?:(?<=\\p{Ll})(?!19|20)\\d++|(?<=\\p{L}-?)\\d{5,}+|(?=\\d{5})\\d++(?=\\p{Lu})" NOT_A_COUNT ")(?![.,]\\d)", "{digits 0}"),
    RULE(AT_DIGIT, "\\d{7,}+(?<!000)" ALONE NOT_A_COUNT, "{digits 0}"),

    /* ---- Numbers that name things ---- */
    RULE(AT_DIGIT, "(?=\\d{1,4}\\p{L}" END ")(?<=\\b(?i:<labelled>|<lettered>)s?\\.? (?:\\d{1,3}\\p{L}(?:, |,? and |,? or | to )){0,3}|\\p{Ll}\\p{Lu}\\p{Ll}{1,8} )(\\d++)(\\p{L})" NOT_BEFORE("<counted>|of"), "{pairs 1} {letters 2}"),
    RULE(AT_DIGIT, "[1-9]\\d{2,3}" ALONE "(?<=\\b(?i:<labelled>)(?:s? (?:\\d{3,4}(?:,? |,? and |,? or |[-–])){0,6}|-)\\d{3,4})" NOT_A_COUNT, "{pairs 0}"),
    RULE(AT_DIGIT, "(?=\\d+-\\d)(?<=\\b(?=\\p{Lu})(?i:<captioned>) )(\\d\\d?)-(\\d\\d?)" ALONE NOT_A_COUNT, "{whole 1} dash {whole 2}"),
    RULE(AT_DIGIT, "(?<![\\d-]|\\b[Tt]he )(\\d\\d?)-(\\d\\d?)" BEFORE("record|mark"), "{whole 1} and {whole 2}"),
    RULE(AT_DIGIT, "(?:(\\d?9)e|(\\d?[67])(?=e))(e?rs?)" END, "[{whole 1}][{whole 2}]{copy 3}"), /* the 49ers */
    RULE(AT_DIGIT, "(7\\d7)-([1-9]00|\\d\\d?)(?:s())?(?![.,]?\\d)" NOT_A_COUNT, "{pairs 1} {whole 2}[s{copy 3}]"), /* an airliner */
    RULE(AT_DIGIT, "(\\d{1,3})W[- ](\\d{1,3})([DL])(?:[- ](\\d{1,3})([DLT]))?" END, "{whole 1} W, {whole 2} {copy 3}[, {whole 4} {copy 5}]"), /* wins and losses */
    RULE(AT_DIGIT, "(?<=\\p{Lu}-?|\\bi)([1-9]\\d{0,2})s" END, "{plural 1}"),
    RULE(AT_DIGIT, "(?<=\\p{Lu}-?|\\bi)[1-9]\\d\\d(?![\\d%]|[.,]\\d)", "{pairs 0}"),
    RULE(AT_DIGIT, "[1-9]\\d{2,3}(?=[A-Z]? (?:[NSEW]\\.? )?(?:(?:" NAME "|\\d+" NTH ") ){1,2}(?:<street>|<street_word>)" END ")", "{pairs 0}"),
    RULE(AT_DIGIT, "<picture_lines>(?=[pi]" END ")", "{pairs 0}"),
    RULE(AT_DIGIT, START "(?!\\d000|\\d+x\\d000)([1-9]\\d{2,3})x([1-9]\\d{2,3})" ALONE "(?! ?=|x\\d)" NOT_A_COUNT, "{pairs 1} by {pairs 2}"), /* a picture's size */

    /* ---- Versions ---- */
    RULE(AT_DIGIT, "(?=\\d{2,3}\\.)\\d+(?:\\.\\d{1,3}){3}(?:[:/]\\d+)?" END "(?!\\.\\d)", "{address 0}"),
    RULE(AT_JOINED, "(?<![\\p{L}\\p{N}]|ersion )(?:v|V(?=\\d+\\.\\d))(\\d++(?:\\.\\d++)*)", "version {dotted 1}"),
    RULE(AT_DIGIT, "\\d++(?:\\.\\d++){2,}", "{dotted 0}"),
    RULE(AT_DIGIT, "(?=\\d+\\.\\d)" AFTER("<versioned>") "\\d+\\.\\d++" NOT_A_COUNT, "{dotted 0}"),
    SIGN(".", "(?<=\\d)\\.x" END, " point X"),
    SIGN("-", "(?<=\\d\\.\\d{1,3}\\.\\d{1,3})-(?=\\d++(?!\\.\\d))", " dash "),

    /* ---- Years, decades and other plurals ---- */
    RULE(AT_DIGIT, "([12]\\d\\d0)'?s" END, "{plural 1}"),
    RULE(AT_AMOUNT, "(?='?\\d+0'?s)(?:" START "'|(?<=\\b(?i:<before_decade>)[ -]|0s(?:[-–/]|, | to )))([1-9]\\d?0)'?s" END, "{plural 1}"),
    RULE(AT_DIGIT, "(?<![\\d.,])(\\d{1,3})(?:'s|s(?:(?<=\\b(?i:<before_plural>) \\d{1,3}s|\\ds(?:,| and| or) \\d{1,3}s)|(?=(?:,| and| or) \\d+s| (?:and|are|were|music)\\b)))" END
         "(?<!\\b(?i:<before_seconds>) \\d{1,3}s)", "{plural 1}"),
    RULE(AT_DIGIT, "(?:(?=7\\d7s)|(?<=\\b(?i:count|counting) (?:in|by) ))(\\d+)s" END, "{plural 1}"),
    RULE(AT_DIGIT, "(10{1,4}|1,000)s(?= of)", "{round_plural 1}"),
    SIGN("'", START "'(\\d\\d)" ALONE "(?!')", "{year 1}"),
    RULE(AT_DIGIT, "(199\\d)[-–/]00" ALONE, "{year 1} to two thousand"),
    RULE(AT_DIGIT, "(1[5-9]\\d\\d|20\\d\\d)[-–](\\d)" ALONE "(?!-\\d)", "{year 1} to {whole 2}"),
    RULE(AT_DIGIT, "(1[1-9]\\d\\d|20\\d\\d)[-–/](\\d\\d)" ALONE "(?!-\\d)", "{year 1} to {year 2}"),
    RULE(AT_DIGIT, "(1[1-9]\\d\\d|20\\d\\d) ?/ ?(1[1-9]\\d\\d|20\\d\\d)" ALONE, "{year 1} {year 2}"),
    RULE(AT_DIGIT, "(?=[12]\\d{3}" ALONE ")(?<=\\b(?i:<before_year>) |\\b(?i:<month>)\\.?(?: \\d\\d?" NTH "?)?,? )(?!1024|2048)\\d{4}" NOT_A_COUNT, "{year 0}"),
    RULE(AT_DIGIT, "[1-9]\\d{2,3}(?= ?(?:BCE?|AD|CE|B\\.C|A\\.D)" END ")", "{year 0}"),
    RULE(AT_DIGIT, "(?<![=#*×+] ?)(?:1[1-4]\\d\\d(?! \\p{Ll}{2,}[^\\Wsuia]s\\b)|1[5-9]\\d\\d|20[0-3]\\d|20[4-9]0)" ALONE "(?!(?:" DASH "\\d++(?!s))? ?(?:<unit>|<counted>)" END "| ?[=*×+] ?\\d)", "{year 0}"),

    /* ---- Two numbers and a slash ---- */
    RULE(AT_DIGIT, "(\\d{1,3})[ -]1[/⁄]2" ENDS_FRACTION, "{number 1} and a half"),
    RULE(AT_DIGIT, "(\\d{1,3})[ -]([1-9]\\d?)[/⁄]([348]|16|32|64)" ENDS_FRACTION, "{number 1} and {fraction 2 3}"),
    RULE(AT_DIGIT, "(?<![\\d/])(\\d{2,3})/(\\d{2,3})" ALONE "(?:(?= ?mmHg)|" NEAR("pressure|BP") ")", "{number 1} over {number 2}"),
    RULE(AT_DIGIT, "(?<![\\d/])(?!1/[234]" ALONE ")(" NUMBER ")/(" NUMBER ")(?= ?=)", "{number 1} over {number 2}"),
    RULE(AT_DIGIT, "(?=\\d+/\\d)" AFTER("<paged>") "(\\d+)/(\\d+)" ALONE NO_NOUN_FOLLOWS, "{number 1} of {number 2}"),
    RULE(AT_DIGIT, "(?<![\\d/])(?!24/7|50/50)(" NUMBER ")/(\\d{1,3})" ALONE NOT_BEFORE("of|<unit>|<measure>") "(?:" NEAR("<score_cue>") "|(?<=\\.\\d/(?:5|10)|10/10|\\b(?:[Aa]n?|solid|strong|decent|easy) [2-9]/10|\\b(?:got|g[ai]ve (?:it|this|him|her|them))(?: an?)? [\\d./]{3,8}))", "{number 1} out of {number 2}"),
    RULE(AT_DIGIT, "(?<=\\d-\\d ?\\()(\\d\\d?)/(\\d\\d?)(?=\\))", "{number 1} to {number 2}"), /* a tie-break */
    RULE(AT_DIGIT, FRACTION NTH "?s?" ENDS_FRACTION, "{fraction 1 2}"),
    RULE(AT_DIGIT, "(?<![\\d/])(\\d\\d?)/([1-9]\\d{1,3})ths?" END, "{fraction 1 2}"),
    SIGN(RAISED_DIGITS, "([⁰¹²³⁴-⁹]{1,3})[/⁄]([₀-₉]{1,3})", " {read_plain 1} over {read_plain 2}"),
    RULE(AT_DIGIT, "(?<![\\d-])(?=50-50|24-7(?! \\w{1,3}(?:in|oss|ictory|ead)))(\\d\\d)-(\\d\\d?)" ALONE "(?!-)" NOT_A_COUNT, "{number 1} {number 2}"),
    RULE(AT_DIGIT, "(?<![\\d/])(?=24/7|9/11|20/20|50/50|\\d\\d/\\d\\d (?:split|mix|rule|blend))(\\d+)/(\\d\\d?)" ALONE, "{number 1} {number 2}"),

    /* ---- Other numbers ---- */
    RULE(AT_DIGIT, "(\\d\\d?)st" END "(?:(?<!(?<!1)1st)|(?= \\d\\d? ?lb))", "{number 1} stone"),
    RULE(AT_DIGIT, "(" INTEGER ")" NTH END, "{ordinal 1}"),
    RULE(AT_SIGN, "(?<=\\d[ -]?)(<vulgar>)", " and {vulgar 1 0}"),
    RULE(AT_SIGN, "<vulgar>", "{vulgar 0}"),
    RULE(AT_DIGIT, "(\\d{1,3})[°º] ?0?(\\d\\d?(?:\\.\\d+)?)['′](?: ?0?(\\d\\d?(?:\\.\\d+)?)(?:[\"″]|''|′′))?(?: ?([NSEW])" END ")?",
         "{number 1} {degree 1} {number 2} {minute 2}[ {number 3} {second 3}][ {compass 4}]"),
    RULE(AT_DIGIT, "([1-9]\\d?)['′][ -]?(\\d\\d?(?:\\.\\d)?)(?:\"|″|''|(?<=['′]\\d\\d?)" ALONE ")", "{number 1} foot {number 2}"),
    RULE(AT_DIGIT, "(?!\\d+E\\d)(\\d++(?:\\.\\d++)?)[eE]\\+?([-−]?\\d{1,3})" ALONE, "{number 1} times ten to the power of {read 2}"),
    RULE(AT_DIGIT, "(" NUMBER ")(?: (?=[bm]ln|bn))?(bn|tn|[bm]ln|[mMkKB](?=\\+? (?:\\p{Ll}+ )?<counted>" END ")(?! <no_noun> )|m(?= (?:<priced>|<currency_name>)" END "))" END, "{number 1} {scale 2}"),
    RULE(AT_DIGIT, "(" NUMBER ")[x×]" END "(?:(?<=×)|(?= (?!(?:is|and|by|or|from|to|equals)\\b)\\p{L}))(?! ?\\d)(?<![-+=−] ?[\\d.]{1,6}.)", "{number 1} times"),
    RULE(AT_DIGIT, "(?<![\\d.,/-])[2-9]0(?= [1-9](?:\\.\\d+)?-\\p{L})", "{whole 0},"), /* "30 1-inch balls" are not 31 */
    RULE(AT_DIGIT, "(?<=(?<![\\d-])[0-7]-)([0-7])(?= \\d\\d?-\\d\\d?(?![\\d-]))", "{whole 1},"), /* a set in tennis */
    RULE(AT_DIGIT, "(?<!_)[1-9]\\d{0,2}(?:_\\d{3})+" END, "{whole 0}"),
    /* Spaces part the thousands of one number, or several numbers. */
    RULE(AT_DIGIT, START "(?<!\\d[ ,])[1-9]\\d{0,2}(?: \\d{3}){1,4}" ALONE "(?! \\d)(?:(?<= 0\\d\\d(?: \\d{3}){0,3})|(?= (?:<counted>|<currency>)" END ")(?<=(?<!\\d)\\d\\d?(?: \\d{3}){1,4}))", "{whole 0}"),
    RULE(AT_AMOUNT, NUMBER, "{number 0}"),

    /* ---- Units ---- */
    SIGN("-", "(?<=\\d)-(?=<unit>" END ")", " "),
    RULE(AT_BY_NUMBER, "(?<=\\d )([NSEW])\\.?(?= (?:(?:" NAME "|\\d+" NTH ") ){1,2}(?:<street>|<street_word>)" END "|(?<=\\.) " NAME "| \\d+" NTH ")", "{compass 1}"),
    SIGN("%", "(?<=[\\w)\\]] )(?<!\\b(?!x)(?i:<no_noun>) )%(?! (?!x)<no_noun> )(?:(?<=" OPERAND " %)(?= [\\d(]|(?<!\\d %) \\w)|(?<!\\d %)(?= (?:\\p{Ll}" END "|\\w+ ?[=!]=)))", "mod"),
    /* One letter may be many things. These rules settle some, and keep the unsettled as letters. */
    RULE(AT_BY_NUMBER, "(?<=(?<![\\d.,])<race>)m" BEFORE("<race_cue>"), "meter"),
    RULE(AT_BY_NUMBER, "(?<=\\b(?i:the|her|his|men's|women's|final|world|over|and) <race>)m" END NOT_BEFORE("<counted>|ago"), "meters"),
    RULE(AT_BY_NUMBER, "(?<=(?<![\\d.])1)m" END NEAR("<duration_cue>"), "minute"),
    RULE(AT_BY_NUMBER, "(?<=\\d)m" END "(?<!\\.\\d{1,2}m|\\d{3}m)(?!/)" NOT_BEFORE("<after_length>") NEAR("<duration_cue>") "(?!" NEAR("<length_cue>") ")", "minutes"),
    RULE(AT_BY_NUMBER, "(?<=(?<![\\d.,])<race>)m" END NEAR("<race_cue>"), "meters"),
    RULE(AT_BY_NUMBER, "(?<=\\ba record [\\d.]{1,6})m" END "(?!" NEAR("cleared|jump(?:ed)?|leap|threw|throw") ")|(?<=\\d)m" END "(?![/^]|" BEFORE("<after_length>") "| ?[x×] ?\\d|(?<=[x×] ?[\\d.]{1,5}m)|" NEAR("<length_cue>") ")", "M"),
    RULE(AT_BY_NUMBER, "(?<=\\d)s" END "(?<!\\.\\d{1,3}s|\\b(?i:<before_seconds>) \\d{1,4}s)(?!" NEAR("<duration_cue>") ")", "S"),
    RULE(AT_BY_NUMBER, "(?<=\\b[2-6])g" BEFORE("networks?|phones?|signal|data|coverage|service|connection"), "G"),
    RULE(AT_BY_NUMBER, "(?<=\\d )\\p{Lu}(?=\\.? (?:\\p{Lu}[\\p{Ll}.]|\\d)|-\\p{L})", "{copy 0}"),
    RULE(AT_BY_NUMBER, "(?<=\\d ?)([CF])" END NEAR("<heat_cue>"), "degrees {thermometer 1}"),
    RULE(AT_CAPITALS, "(?<=\\b(?i:degrees?|deg\\.?) )([CF])" END, "{thermometer 1}"),
    RULE(AT_BY_NUMBER, "(?<=\\d ?)A" END "(?<!(?<![\\d.])1 ?A)" NEAR("<current_cue>"), "amps"),
    SIGN("\"″", "(?=[\"″])" AFTER_FRACTION("x") OUTSIDE_QUOTES("\"") "[\"″](?:" BEFORE("<after_size>|of") ")(?<!1/2.|½.)", " of an inch"),
    RULE(AT_UNIT, "(?=(?:<measure>|<unit>)" END ")" AFTER_FRACTION("1[/⁄]2|½") "(?=oz|ounce|in|h(?:r|our)?\\b|acre)(<measure>|<unit>)(?:\\.(?= \\p{Ll}))?" END, " of an {unit 1}"),
    RULE(AT_UNIT, "(?=(?:<measure>|<unit>)" END ")" AFTER_FRACTION("1[/⁄]2|½") "(?=\\p{L})(<measure>|<unit>)(?:\\.(?= \\p{Ll}))?" END, " of a {unit 1}"),
    RULE(AT_UNIT, "(?:(?<=(?<![\\p{L}\\d.,/–-])1 ?|\\d-)|" AFTER_FRACTION("x") ")" UNIT, UNIT_WORDS("")),
    /* An amount before a noun is singular, as in "the 500ml bottle". */
    RULE(AT_UNIT, "(?<=\\d ?)" UNIT BEFORE_NOUN "(?:(?<=\\b(?i:<determiner>) [\\d.,]{1,9} ?\\S{1,8})|" BEFORE("<container>s?") ")", UNIT_WORDS("")),
    RULE(AT_UNIT, AFTER_AMOUNT UNIT, UNIT_WORDS(" 0")),
    RULE(AT_BY_NUMBER, "(?<=(?<![\\d.,/])1 ?|\\d-)in(?:\\.(?= \\p{Ll})|(?<=[\\d-]in)" END "(?!-\\d))", "inch"),
    RULE(AT_BY_NUMBER, "(?<=\\d)in" END "(?:\\.(?= \\p{Ll}))?|(?<=\\d )in(?:\\.(?= \\p{Ll}|[,)])|" BEFORE("<after_size>") "|(?<=ft\\.? \\d\\d? in)" END ")", "inches"),
    SIGN("\"″'", "(?<=\\d|<vulgar>)(?:″|(?=\"|'')(?<!\\d{4})" OUTSIDE_QUOTES("\"") "(?:\"|''))(?:" BEFORE_NOUN "(?<=\\b(?i:<determiner>) [\\d./ ]{1,7}..?)|" BEFORE("<container>") "|(?<=(?<![\\d./])1.|(?<![\\d/]|\\d[ -])(?:<vulgar>|\\d/\\d\\d?).))", " inch"),
    SIGN("\"″'", "(?<=\\d|<vulgar>)(?:″|(?=\"|'')(?<!\\d{4})" OUTSIDE_QUOTES("\"") "(?:\"|'')" NOT_BEFORE("he|she|I|they|said|asked") "(?=[ x×,)]|\\.$))", " inches"),
    SIGN("'′", "(?<=\\d)" OUTSIDE_QUOTES("'") "['′](?:" BEFORE_NOUN "(?<=\\b(?i:<determiner>) [\\d.]{1,5}.)|(?<=(?<![\\d./])1.)" BEFORE("<after_size>") ")", " foot"),
    SIGN("'′", "(?<=\\d)" OUTSIDE_QUOTES("'") "['′](?:" BEFORE("<after_size>|of") "|(?= ?[x×] ?\\d)|(?<=' ?(?:[x×]|by) ?[\\d.]{1,5}'))", " feet"),

    /* ---- Roman numerals ---- */
    RULE(AT_CAPITALS, "(?=[IVXLCDM]+" END ")" AFTER("<numbered>") "(?![CDLM]" END "|[IX](?: \\p{Ll}|['(]))" ROMAN, "{roman 1}"),
    RULE(AT_CAPITALS, "(?=[IX]" END ")(?<=\\b(?=\\p{Lu})(?i:<numbered>) |\\b(?:vol|ch|chap|pt)\\. )(?<!Mark )[IX](?!'[^s])", "{roman 0}"),
    RULE(AT_LISTED, "(?=[xvi]+" END ")(?<=\\b(?i:<numbered>|pages?|pp?\\.) |\\bAct [IVX]{1,3}[.,] ?)(?![ix](?: \\p{Ll}|')(?<!\\p{Lu}\\p{Ll}{1,9} ...?))" LOWER_ROMAN, "{roman 1}"),
    RULE(AT_CAPITALS, "(?=[IVX]+" END ")(?<=\\b<ruler> " NAME " )" SMALL_ROMAN "(?:\\.(?=,| \\p{Ll}))?", "the {regnal 1}"),
    RULE(AT_CAPITALS, "(?=[IVX]+" END ")(?<=\\b<regnal_name> )(?!I(?:'[^s]| (?!(?:of|and|in|to|ruled|reigned|died)\\b))|[IVX]\\. \\p{Lu}|X" END ")" SMALL_ROMAN "(?:\\.(?=,| \\p{Ll}))?", "the {regnal 1}"),
    RULE(AT_CAPITALS, "(?=I[IV])(?<=(?:\\b<regnal_name>| \\p{Lu}\\.) " NAME ",? )(III?|IV)" END, "the {regnal 1}"),
    RULE(AT_CAPITALS, "^(?![CDLM]\\W|MIX|DC|CD|MD)" ROMAN "(?=\\.?$)", "{roman 1}"),
    RULE(AT_CAPITALS, "^" SMALL_ROMAN "[.:)](?= (?:\\p{Lu}{2}|A \\p{L}|<heading>" END "|(?:\\p{Lu}\\p{L}* ){1,2}(?:the|an?) \\p{Lu}))", "{roman 1}:"),
    RULE(AT_CAPITALS, "(?=[IVX]{2})(?<=" NAME " )(?!XXX?" END "|IV" BEFORE("<after_iv>") ")" SMALL_ROMAN, "{roman 1}"),
    RULE(AT_CAPITALS, START "(?=II|VII|X[IV]|XX[IV])" SMALL_ROMAN, "{roman 1}"),
    SIGN("(", "\\(((?=[ivx]{2}|[iv]\\) )x?(?:i[xv]|v?i{0,3}))\\)", "({roman 1})"),
    RULE(AT_LISTED, "(?<=^| )(?=[ivx]{2})" LOWER_ROMAN "(?=\\)|(?<=^[ivx]{2,5})\\.)", "{roman 1}"),

    /* ---- Abbreviations and initials ---- */
    RULE(AT_LISTED, "(?=<street>)(?<=\\d[A-Z]? (?:[NSEW]\\.? )?(?:" NAME " ){1,2}|\\d" NTH " )(<street>)" END "\\.?", "{street 1}"),
    RULE(AT_LISTED, "(<road>)\\.?(?= \\d)", "{road 1}"),
    RULE(AT_LISTED, "(<bare_title>)\\.?(?= \\p{Lu})", "{bare_title 1}"),
    RULE(AT_LISTED, "(<title>)\\.(?= \\p{Lu})", "{title 1}"),
    RULE(AT_LISTED, "(?=<street>)(?<=" NAME " )(<street>)" END "\\.?", "{street 1}"),
    RULE(AT_LISTED, "(Mrs?|Ms|Dr|Prof)\\.", "{bare_title 1}"),
    RULE(AT_LISTED, "(?=<state>)(?<=" NAME ", |\\b[DR]-)(<state>)\\.(?=[,)]| \\p{Ll})", "{state 1}"),
    RULE(AT_LISTED, "(?<=^\"?)No\\.(?= \\d+ (?:of (?:us|them|you)|more|<counted>)" END ")", "{copy 0}"), /* an answer */
    RULE(AT_JOINED | AT_LISTED, AFTER("the|each|every") "([ijkmn])-?th" END, "{nth_letter 1}"),
    RULE(AT_WORD | AT_BY_NUMBER, START "(<numbering>)\\. ?(?=\\d|[IVX]{2,}" END "|(?<!\\b(?i:no|p|c|b|d)\\. )[IVX]" END "|[ivx]{2,}" END ")", "{numbering 1} "),
    RULE(AT_BY_NUMBER, "(?<=\\p{L} )No(?= \\d)|N[º°](?= ?\\d)", "number "),
    RULE(AT_WORD, START "(<short>)(?:\\.|(?<=\\.\\p{L}))" END, "{short 1}"),
    RULE(AT_WORD | AT_SIGN, START "(<bare_short>)" END "(?:\\.(?!\\.))?", "{bare_short 1}"),
    RULE(AT_LISTED, "(?<=\\p{L}[.,]? )v(?:\\.|(?<=\\p{Lu}\\p{L}{1,20} v))(?= \\p{Lu})", "versus"),
    RULE(AT_LISTED, "(?<=\\bet )al\\.", "al"),
    RULE(AT_JOINED, START "(?:\\p{Lu}(?:\\.\\p{Lu})+|\\p{Ll}(?:\\.\\p{Ll}){2,}(?=\\. ))" END "\\.?", "{letters 0}"),
    RULE(AT_CAPITALS, START "(?!^A)(\\p{Lu})\\.(?= \\p{L})", "{copy 1}"),
    RULE(AT_CAPITALS, "(?<=\\p{Ll} |\\d)A(?= \\p{Ll})", "A"), /* the letter, and no article */
    RULE(AT_BY_NUMBER, "a(?= [+=<>≤≥≠×÷−] \\w)|(?<=\\w [+=<>≤≥≠×÷−] )a(?= <no_noun>" END ")|(?<=\\d)a" END, "A"),

    /* ---- Hyphens ---- */
    SIGN("=^~*+#<>", "([=^~*+#<>])\\1{3,}+", " "), /* a line, drawn in signs */
    SIGN("-", "^-(?=\\d[\\d/ ]{0,6}(?:<measure>s?|tsp|tbsp|cloves?|large|medium|small|cans?)" END ")", ""), /* a bullet */
    SIGN("-–", "(?<=\\b<month> \\d\\d?(?:, \\d{4})? )[-–](?= \\d\\d?(?::\\d\\d|" MERIDIEM "))", "—"), /* a day, and a time on it */
    SIGN("-–", "(?<=(?:[\\d)²³]|" VARIABLE ") ?)[-–](?= ?[\\d($£€]| ?\\p{L}" END ")(?:(?=[^\\p{L},;:]{1,24}=|(?:[^\\p{L},;:]|\\p{L}" END "){1,24}=| ?[\\d.]+ equals)"
         "|(?<=(?:[=+*×÷]|(?<!\\[)\\^|\\b(?i:what is|what's|calculate|compute)) ?[\\d.(]{0,8}[\\p{L})²³]? ?.)|(?<=" VARIABLE " .)(?<!\\d <unit> .)(?= \\d| \\p{L}" END "(?<![aAI])))", " minus "),
    SIGN("-–", "(?<=[\\d)%] )[-–](?= (?:[\\d($]|\\p{L}\\d))(?<=[=≈][^,;:]{1,60})|(?<=[=≈][^,;:]{1,60}[\\w)] )[-–](?= \\p{L}[(_])", "minus"),
    SIGN("-", "(?<![\\p{L}\\p{N})-])-(?=\\p{L} ?[=<>≤≥+^²)]|\\p{Ll}\\d\\)|\\p{L} - \\d|\\((?:\\d|\\p{L} ))|(?<=\\(\\p{Ll}(?:-\\w){0,3})-(?=\\w" END ")|(?<=[=<>+] )-(?=\\(|\\p{L}" END ")"
         "|(?<=\\w[\\[(]|\\))-(?=\\p{Ll}[\\])])|(?<=(?<![\\w.-])[ijkmn]|\\[\\p{Ll}{1,12}|len\\(\\w{1,12}\\))-(?=\\d(?![\\w-]|[.,]\\d))", " minus "),
    SIGN("-–", "(?<=\\d" NTH ")" DASH "(?=\\d+" NTH ")", " to "),
    SIGN("-", "(?<=[\\d%°½¼¾]|\\d \\w{1,3}illion|\\d ?[ap]\\.?m\\.?|\\d ?[AP]M|\\d0s|\\d ?<unit>)(?<!(?<!\\d ?)\\p{L}-?\\d{1,4}.?|\\p{L}\\d?\\.\\d|\\d-\\d{1,4}|\\b(?:ISO|IEC|EN|Boeing) \\d{3,5})"
         "-(?=[$£€]?\\.?\\d(?!\\d*-\\d)|<vulgar>|'\\d0s)(?!0\\d+" ALONE "(?<!\\d{4}-\\d\\d)|\\d+-\\p{L}{1,2}-|(?<=\\d{3}-)\\d" ALONE ")", " to "),
    SIGN("-–—", "(?<=(?:[\\d%°]|\\d ?[ap]\\.?m\\.?|\\d ?[AP]M|\\d0s|\\d ?<unit>) ?)(?:–|--|(?<= )-(?= ))(?= ?[$£€]?\\d)|(?<=\\d{4})—(?=\\d{4})", " to "),
    SIGN("-–", "(?<![\\p{L}\\p{N})%.'\"-])[-–](?=[$£€]?\\.?\\d)", "minus "),
    SIGN("-", "(?<=\\d)-(?=\\p{L}|\\d|<vulgar>)|(?<=\\p{L})-(?=\\d)", " "),
    SIGN("-", "(?<=\\p{L}[._]\\p{L}{1,20} )-(?= (?:\\d++[)\\]]|[12](?:,|\\.?$)))|(?<=\\b\\p{Ll}\\d |\\d[xyz]{1,3} )-(?= \\d*[b-z](?:\\d|[xyz]*" END "))|(?<== )-(?= )", "minus"),
    SIGN("-", "(?<= )--(?= --?\\p{L})", "{address 0}"),
    SIGN("-", "(?<=\\p{Lu}{3} |\\) )-(?=\\p{Lu}\\p{Ll})", "— "), /* after a dateline */
    SIGN("-", "(?<![\\p{L}\\p{N}-])(--?)(?!(?=\\p{L}{2})<no_noun> )(?=\\p{L}[\\w-]*(?:[ =,.;:)\"/]|$))(?<=^--?|[ /]--?)", "{address 1} "),
    SIGN("-", "--++(?!>)|(?<= )-(?= )", "—"),
    SIGN("-=", "(?<=(?:[\\d%]|\\bon|\\boff)\"? )(?:-+|=)>(?= \"?(?:[$£€]?\\d|(?:on|off)" END "))", "to"), /* a change of value */
    SIGN("-=", "(?:(?<![\\p{L}\\p{N}] ?)|(?<=\\p{Ll})(?=->\\p{Ll})|(?<=\\b<no_noun> ))-+>|=>", " arrow "),
    SIGN("-", "-+>", " to "),

    /* ---- Mathematics in plain text ---- */
    RULE(AT_UNIT, "(?<=(?<![\\d.])\\d\\d? ?)[x×](?= ?[\\d.]{1,5} ?-?<packed>" END ")", " times "), /* as in "2 x 400g tins" */
    RULE(AT_UNIT, "(?<=(?:[\\d\"'½¼¾]|\\d ?<unit>|\\din) ?)[x×](?= ?\\d)(?!(?:" IN_EQUATION "|,\\d){1,60}=|(?<==" IN_EQUATION "{1,60})| ?10(?:\\^|" RAISED "))(?<!(?<!\\d\\d) ?×)", " by "),
    RULE(AT_BY_NUMBER, "(?<=\\d ?)x(?= ?\\d)", " times "),
    RULE(AT_BY_NUMBER | AT_LISTED, "(?<=\\p{L}{2} |[\\d)%] )(?<!\\b<no_noun> )x(?= [\\d($£€]|(?<=\\d x) (?!<no_noun> )\\p{L}|(?<=pi x|\\p{L}{4}\\)? = [^,;=]{1,60}) (?!<no_noun> )\\p{L})(?:(?=[^=]{1,60}=)|(?<==[^=]{1,60}))", "times"),
    SIGN("(", "(?<=(?<![\\p{L}\\d])\\d{1,4}|[\\dxy]\\))\\((?=[-\\dxy][^()]{0,16}\\))(?:(?=.{1,60}[=≈])|(?<=[=≈].{1,60}))", " times ("),
    RULE(AT_WORD | AT_BY_NUMBER, "sqrt(?=[\\d(])", "the square root of "),
    SIGN("*·⋅", "(?<=[%²³] ?|" OPERAND " ?)[*·⋅](?= ?[\\d(|]| ?[$£€]\\d|\\.\\d| ?\\p{L}" END ")", " times "),
    SIGN("*", "(?<=[\\d%)] |=[^,;:]{1,60}\\p{L} )\\*(?= \\p{L})|(?<=\\p{L} )\\*(?= [\\d($£€])", "times"),
    SIGN("*", "(?<=" OPERAND " ?|\\w(?=..\\d)|\\w (?=.. \\d))\\*\\*(?!(?<= ..)\\S)(?= ?-?[\\d(]|(?<=[) ]..) ?\\p{L}" END "|(?<=\\d..)\\p{L})", " to the power of "),
    SIGN("_", "(?<=(?<![\\w'-])\\p{L})_(?=(?:\\d{1,2}|\\p{L})(?![\\w]|\\.\\w)|\\()", " sub "),
    SIGN("|", "(?<![\\w|])\\|([-−]?(?:\\p{L}|[\\w(][\\w()]{0,8}(?: ?[-+−] ?[-\\w()]{1,12}){1,8}))\\|(?![\\w|]| \\{| \\1\\b)", "the absolute value of {read 1}"),
    SIGN("('", "(?<=(?<![\\p{L}\\p{N}'])[fghO])(?:'())?\\((-?[\\p{L}\\d&&[^s]])\\)", "[ prime{copy 1}] of {read 2} "),
    SIGN("∑", "∑([₀-₎ₐ-ₜᵢⱼ]+)", " the sum over {read_plain 1} of "),
    SIGN("-+*", "([-+*])=(?= )", "{operator 1} equals"),
    SIGN("&", "&&", " and "),
    SIGN("|", "(?<=[\\w)] )\\|\\|(?= [\\w(!])", "or"),
    SIGN("|", "(?<=\\p{Lu}_\\p{Lu}{1,20} )\\|", "or"), /* between flags */
    SIGN("/", "(?<=[\\d)] |" VARIABLE " )/(?= [\\d(]| \\p{L}" END ")", "divided by"),
    SIGN("/", "(?<=(?<!\\d ?|degrees |°)" VARIABLE "|\\))/(?=[\\d(])|(?<=\\d)/(?=\\(|[xyzn]" END "|\\d(?<=[=^] ?\\(?-?[\\d.]{1,8}..))", " over "),
    SIGN("²^", "(?<=[\\w)])(?:²(?!" RAISED ")|\\^2(?!\\.?\\d))", " squared"),
    SIGN("³^", "(?<=[\\w)])(?:³(?!" RAISED ")|\\^3(?!\\.?\\d))", " cubed"),
    SIGN(RAISED_DIGITS "⁺⁻ⁿⁱ", "(?<=[\\w)])(" RAISED "+)", " to the power of {read_plain 1}"),
    SIGN("^", "(?<=[\\w)])\\^(?=[-−(]?[\\w-])", " to the power of "),
    RULE(AT_SIGN, "(?<=\\p{Lu}\\p{Ll}?)[₀-₉]+", " {read_plain 0} "), /* as in H₂O */
    RULE(AT_SIGN, "[₀-₎ₐ-ₜᵢⱼ]+", " sub {read_plain 0} "),
    SIGN("!", "(?<=\\d|" VARIABLE ")!(?= ?[=/×*] ?[\\d(\\p{L}])", " factorial"),
    RULE(AT_SIGN, "(?<!\\p{Greek})<greek>(?!\\p{Greek})", " {greek 0} "),
    SIGN("<", "<=(?!>)", " less than or equal to "),
    SIGN(">", ">=", " greater than or equal to "),
    SIGN("=", "(?<=[\\w)\\]%°!²³′'\"] ?|" RAISED " ?|[₀-ₜ] ?)={1,3}(?![=>])", " equals "),
    SIGN("!", "!==?", " is not equal to "),
    SIGN(">›»▸", "(?<=[\\p{L}.…]{2} )(?:>>?|›|»|▸)(?= \\p{Lu}\\p{L})(?:(?<=\\p{Lu}[\\p{L}.… -]{1,30}>?.))", "then"), /* a path through menus */
    SIGN(">›»▸", "(?<=\\p{L}{2} )[>›»▸](?= \\p{L}{2})" EARLIER("<menu_cue>"), "then"),
    SIGN("<", "(?<=[\\w)²³] )<(?= [\\w(−-])|<(?= ?[$£€.]?\\d)|(?<=" VARIABLE ")<(?=\\p{L}" END "(?!>))", " less than "),
    SIGN(">", "(?<=[\\w)²³] )>(?= [\\w(−-])|(?<![\\p{L}-]\\p{L}|-)>(?= ?[$£€.]?\\d)", " greater than "),

    /* ---- Other signs ---- */
    SIGN(",", "(?<=\\d),(?=\\d)", ", "),
    SIGN(":", "(?<=\\.\\p{L}{1,4}(?::\\d{1,5})?):(?=\\d)", " colon "), /* a place in a file */
    SIGN(":", "(?<=\\d):(?=\\d)", " to "),
    SIGN("/", "(?<=\\d ?\\p{L}{1,4})/(<period>|sec|s)" END, " per {unit 1}"),
    SIGN("/_", "(?<![/.]\\w{1,20})(?<=\\p{L})/(?=\\p{L}++(?![/_]|\\.\\w))(?:(?<=\\b(?i:<paired>)/)|(?=\\p{Lu})|(?<=\\d ?\\p{L}{1,4}/))|_+", " "),
    SIGN("/", "(?<=[\\p{L}\\p{N}%°]|\\p{L}\\.)/(?=[\\w$£€*-])", " slash "),
    SIGN("|", "(?<=[\\p{L}\\d] )\\|(?= [\\p{L}\\d$£€])", ","),
    SIGN("|", "(?<=\\p{Ll}{2}|\\d)\\|(?=\\p{Lu}\\p{Ll}|[\\d$£€])", ", "), /* between cells or links */
    SIGN(".", "(?<=^\\d\\d?)\\.(?=\\p{L}{3})", ": "), /* a list's number that lacks its space */
    SIGN("{}", "(?<=^\\d{1,3}: )[{}](?=;?\\.?$)", "{address 0}"), /* a numbered line of code */
    /* A stop that lacks its space. */
    SIGN(".", "(?<= \\([^()]{2,60}\\))\\.(?=\\p{L})|(?<= \\p{Ll}{2,20})\\.(?=(?:and|but|the|then|so|he|she|we|they|you) )", ". "),
    SIGN(".", "(?<=[\\p{L}\\p{N})\\]=(\"*_]|^| )\\.(?=_*\\p{Ll}|NET)|(?<=\\p{L}{2})\\.(?=\\d)", " dot "),
    SIGN("#", "#(?=\\d)", "number "),
    SIGN("~〜", "(?<=\\d ?)[~〜](?= ?\\d)", " to "),
    SIGN("~", "~(?= ?[$£€]?(?:\\d|<vulgar>))", "about "),
    SIGN("&", "(?<![\\w.)])&(?=[\\p{L}(\\['])(?!\\p{Lu}(?<=\\b\\p{Lu}\\p{L}{0,20} ..))", "ampersand "),
    RULE(AT_SIGN, "<symbol>", " {symbol 0} "),
    SIGN("™®†‡", "[™®†‡]", ""),

    /* ---- Signs in code, where no rule above has settled them ---- */
    SIGN("[", "\\[(\\^)?(?=a-[zf]|A-[ZF]|0-9)(\\w)-(\\w)(?:(\\w)-(\\w))?(?:(\\w)-(\\w))?([^\\]]{1,4})?\\]", /* a class of characters */
         "[{address 1} ]{letters 2} to {letters 3}[, {letters 4} to {letters 5}][, {letters 6} to {letters 7}][, {address 8}]"),
    SIGN("*", "(?<=\\p{L}{2}|[\\d.!?\"%]|\\w,)\\*++(?![\\w(])|^\\*++(?= ?\\p{L})|\\*(?: \\*)+|\\*{3}", ""), /* a note's mark, or an ornament */
    SIGN("*", "(?<=\\p{L}{2})\\*(?=\\p{Lu}\\p{L})", " "), /* within a brand's name */
    SIGN("!", "(?<=^|[ (])!(?=\\p{Ll})", "{address 0} "),
    SIGN("^", "(?<=\\w\\^\\w{1,9})\\^(?!\\w)", ""), /* the end of a raised part */
    SIGN("*^\\|=", "[*^\\\\|=]", " {address 0} "),
    SIGN(":./", ":[:=]|(?<=\\d)\\.\\.(?=\\w)|(?<=\\w)\\.\\.(?=[\\d=])|(?<= )//(?= )", "{address 0} "),

    /* ---- SSML's say-as ---- */
    SAID_AS("|characters|spell-out|verbatim", ".+", "{letters 0}"),
    SAID_AS("|signs", ".+", "{address 0}"),
    SAID_AS("|digits|telephone", "[\\d ()+./-]*\\d", "{digits 0}"),
    SAID_AS("|cardinal|number", "(?:[-−]())?(" NUMBER ")", "[minus {copy 1}]{number 2}"),
    SAID_AS("|cardinal|number", "(?i)" ROMAN, "{roman 1}"),
    SAID_AS("|ordinal", "(" INTEGER ")(?:\\.|" NTH ")?", "{ordinal 1}"),
    SAID_AS("|ordinal", "(?i)" ROMAN, "{regnal 1}"),
    SAID_AS("|nth letter", "<nth_letter>", "{nth_letter 0}"),
    SAID_AS("|fraction", "(?:(\\d+)[ +])?(\\d{1,9})/(\\d{1,9})", "[{number 1} and ]{fraction 2 3}"),
    SAID_AS("|date y|date|year", "\\d{2,4}", "{year 0}"),
    DATE(0, MONTH "[-/.]" DAY "(?:[-/.](\\d{4}|\\d\\d))?", 3, 1, 2, "", "|date mdy|date md"),
    DATE(0, DAY "[-/.]" MONTH "(?:[-/.](\\d{4}|\\d\\d))?", 3, 2, 1, "", "|date dmy|date dm"),
    DATE(0, "(\\d{4}|\\d\\d)[-/.]?" MONTH "[-/.]?" DAY "$", 1, 2, 3, "", "|date ymd"),
    SAID_AS("|date my", MONTH "[-/.](\\d{4})", "{nth_month 1} {year 2}"),
    SAID_AS("|date ym", "(\\d{4})[-/.]" MONTH, "{nth_month 2} {year 1}"),

    /* ---- For tex.c ---- */
    SAID_AS("|prose", ".+", "{read 0}"),
    SAID_AS("|unit", UNIT, UNIT_WORDS("")),
    SAID_AS("|units", UNIT, UNIT_WORDS(" 0")),
    SAID_AS("|variable", "a", "A"),
    SAID_AS("|variable", "<greek>", "{greek 0}"),
    SAID_AS("|variable", "<symbol>", "{symbol 0}"),
    SAID_AS("|operator", "<operator>", "{operator 0}"),
    SAID_AS("|operator", "<symbol>", "{symbol 0}"),
    SAID_AS("|small fraction", FRACTION, "{fraction 1 2}"),
    SAID_AS("|root", "3", "the cube root of"),
    SAID_AS("|root", "\\d{1,3}", "the {ordinal 0} root of"),
    SAID_AS("|root", "n", "the enth root of"),
};
/* clang-format on */

static const rule_book ENGLISH = { RULES, COUNT_OF(RULES), ENGLISH_LISTS, COUNT_OF(ENGLISH_LISTS) };

const dialect AMERICAN_ENGLISH = {
    &ENGLISH, "en", NULL, "%spellout-numbering", "%spellout-ordinal", IF_MONTH_FIRST,
};

/* "Three hundred and forty", and the day before the month. */
const dialect BRITISH_ENGLISH = {
    &ENGLISH,
    "en",
    "|GB|IE|AU|NZ|ZA|IN",
    "%spellout-numbering-verbose",
    "%spellout-ordinal-verbose",
    IF_DAY_FIRST,
};

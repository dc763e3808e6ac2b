/* How English is read aloud. rules.h describes the form, and tests/data/text has examples. */
#include "text/normalise/english_lists.h"

#define AT_WORD (AT_CAPITALS | AT_JOINED | AT_LISTED)
#define AT_AMOUNT (AT_DIGIT | AT_SIGN) /* It may start with its point. */
#define AT_MONEY (AT_SIGN | AT_CAPITALS | AT_JOINED)

/* clang-format off */
#define START "(?<![\\p{L}\\p{N}])"
#define END "(?![\\p{L}\\p{N}])"
#define ALONE "(?![\\p{L}\\p{N}]|[.,:/]\\d)" /* no part of a longer number */
#define NAME "\\p{Lu}[\\p{L}']{1,20}"
#define DASH " ?[-–] ?"

#define INTEGER "(?:\\d{1,3}(?:,\\d{3})+(?!\\d)|\\d++)"
#define NUMBER "(?:" INTEGER "(?:\\.\\d++)?|(?<![\\p{L}\\p{N}.)])\\.\\d++)"
#define ROMAN "((?=[MDCLXVI])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3}))" END
#define SMALL_ROMAN "((?=[XVI])X{0,3}(?:I[XV]|V?I{0,3}))" END
#define NTH "(?:st|nd|rd|th|ST|ND|RD|TH)"

#define DAY "(3[01]|[12]\\d|0?[1-9])"
#define MONTH "(1[0-2]|0?[1-9])"
#define HOUR "([01]?\\d|2[0-4])"
#define MERIDIEM " ?([AaPp])(?:\\. ?[Mm]\\b\\.?|[Mm]" END ")"
#define ONE_SEPARATOR START "(?=\\d+(?:-\\d+-|/\\d+/|\\.\\d+\\.))"
#define AFTER_MONTH "(?<=\\b<month>\\.? )"
#define BEFORE_MONTH "(?= <month>" END ")"
#define NOT_A_COUNT "(?! ?(?:<unit>|<counted>|<currency>)" END ")"

/* An amount before a noun is singular, as in "a $5 bill". */
#define AFTER_A "(?<=\\b[Aa]n? )"
#define BEFORE_NOUN "(?= (?!(?:a|an|per|and|or|of|to|in|for)\\b)\\p{L})"
#define SCALE "(?: (?=\\p{L}{4}|bn|mln|bln)|)(<scale>)" END
#define UNIT "(?:(<power>)\\.? )?(<unit>)(?:\\^?([²³]|(?<=m|ft|\\^)[23]))?(?:/(<unit>|<period>))?" \
    "(?:(?<!\\p{L})|" END "(?![&']\\p{L}|\\.\\p{L}))(?:(?<=\\p{L})\\.(?= \\p{Ll}))?"
#define UNIT_WORDS(count) "[{power 1} ][{power 3} ]{unit 2" count "}[ per {unit 4}]"
#define PATH "[^\\s<>\"()\\[\\]]*[^\\s<>\"()\\[\\].,;:!?'/]"

/* A date is said in the dialect's order, however it is written. */
#define DATE(when, pattern, year, month, day, rest, kind) \
    { (when) | IF_MONTH_FIRST, pattern, "{nth_month " #month "} {ordinal " #day "}[, {year " #year "}]" rest, kind }, \
    { (when) | IF_DAY_FIRST, pattern, "the {ordinal " #day "} of {nth_month " #month "}[ {year " #year "}]" rest, kind }
#define RULE(when, pattern, words) { when, pattern, words, NULL }
#define SAID_AS(kinds, pattern, words) { 0, pattern, words, kinds }

static const rule RULES[] = {
    RULE(AT_SIGN, "\\[S\\d\\]", "{copy 0}"), /* Dia's speakers */
    RULE(AT_SIGN, "(?<=[.,;:!?\"\\]])\\[\\d{1,3}\\]", ""), /* a note's number */

    /* ---- Addresses ---- */
    RULE(AT_DIGIT | AT_JOINED, "[\\w.+-]{1,64}@[\\w-]+(?:\\.[\\w-]+)+", "{address 0}"),
    RULE(AT_JOINED, "(?i:https?://|mailto:)(" PATH ")/?", "{address 1}"),
    RULE(AT_JOINED, "[a-z]{2,8}://" PATH, "{address 0}"),
    RULE(AT_DIGIT | AT_JOINED, "((?:www(?:\\.[\\w-]+)+|(?:[\\w-]{1,63}\\.){1,6}<domain>" END ")(?:(?:/|:(?=\\d))" PATH ")?)/?", "{address 1}"),
    RULE(AT_SIGN, "(?<![\\w/<)])((?:~|\\.\\.?)?/[\\w.][\\w./-]*\\w)/?", "{address 1}"),

    /* ---- Dates ---- */
    DATE(AT_DIGIT, "(\\d{4})-" MONTH "-" DAY "T(\\d\\d:\\d\\d(?::\\d\\d)?)(?:\\.\\d+)?(?:Z()" END ")?", 1, 2, 3, " at {read 4}[ UTC{copy 5}]", NULL),
    DATE(AT_DIGIT, "([12]\\d{3})(?:[-/]|\\.(?=\\d\\d\\.\\d\\d))" MONTH "[-/.]" DAY ALONE "(?!-\\d)", 1, 2, 3, "", NULL),
    RULE(AT_DIGIT | IF_DAY_FIRST, ONE_SEPARATOR DAY "[-/.]" MONTH "[-/.]([12]\\d{3}|(?<=/)\\d\\d)" ALONE, "the {ordinal 1} of {nth_month 2} {year 3}"),
    DATE(AT_DIGIT, ONE_SEPARATOR MONTH "[-/]" DAY "[-/]([12]\\d{3}|(?<=/)\\d\\d)" ALONE, 3, 1, 2, "", NULL),
    DATE(AT_DIGIT, ONE_SEPARATOR DAY "[-/.]" MONTH "[-/.]([12]\\d{3}|(?<=/)\\d\\d)" ALONE, 3, 2, 1, "", NULL),
    RULE(AT_DIGIT, DAY "-(<month>)-(\\d{4}|\\d\\d)" ALONE, "the {ordinal 1} of {month 2} {year 3}"),
    RULE(AT_DIGIT, "(?<=\\b[Tt]he )" DAY NTH "?" BEFORE_MONTH, "{ordinal 1} of"),
    RULE(AT_DIGIT, "(?:" DAY NTH "?" DASH ")?" DAY NTH "?" BEFORE_MONTH, "[the {ordinal 1} to ]the {ordinal 2} of"),
    RULE(AT_DIGIT | IF_MONTH_FIRST, AFTER_MONTH DAY NTH "?(?:[-–]" DAY NTH "?)?" ALONE NOT_A_COUNT, "{ordinal 1}[ to {ordinal 2}]"),
    RULE(AT_DIGIT | IF_DAY_FIRST, AFTER_MONTH DAY NTH "?(?:[-–]" DAY NTH "?)?" ALONE NOT_A_COUNT, "the {ordinal 1}[ to the {ordinal 2}]"),
    RULE(AT_LISTED, "(<month>)(?:\\.?(?= \\d)|\\.(?= \\p{Ll}))", "{month 1}"),
    RULE(AT_LISTED, "(?<=\\d" NTH "? )(<month>)" END, "{month 1}"),
    RULE(AT_LISTED, "(<weekday>)\\.?(?=,? (?:\\d\\d?" NTH "? )?<month>" END ")", "{weekday 1}"),

    /* ---- Clock times ---- */
    RULE(AT_DIGIT, HOUR "(?:[:.](?:00|([0-5]\\d)))?" MERIDIEM, "{whole 1}[ {year 2}] {meridiem 3}"),
    RULE(AT_DIGIT, "(\\d\\d?:[0-5]\\d):00" ALONE, "{read 1}"),
    RULE(AT_DIGIT, "(\\d\\d?:[0-5]\\d):0?([1-5]?\\d)(?<=:\\d\\d)(?:" MERIDIEM "|" ALONE ")", "{read 1} and {whole 2} seconds[ {meridiem 3}]"),
    RULE(AT_DIGIT, MONTH ":00" ALONE "(?: o'clock)?", "{whole 1} o'clock"),
    RULE(AT_DIGIT, HOUR ":00" ALONE, "{whole 1} hundred"),
    RULE(AT_DIGIT, "(\\d\\d?):([0-5]\\d)(?!\\d|,\\d{3})", "{whole 1} {year 2}"),

    /* ---- Money ---- */
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER ")(?:" SCALE ")?(?:[-–]| to (?=\\1.{1,6} \\w{1,3}illion))\\1?(" NUMBER ")(?:" SCALE "|" ALONE "(?<!\\.\\d\\d))",
         "{number 2}[ {scale 3}] to {number 4}[ {scale 5}] {currency 1 0}"),
    RULE(AT_MONEY, AFTER_A "(<currency>) ?(" NUMBER ")(?:" SCALE "|(?<!\\.\\d\\d)(?! <scale>" END "))" BEFORE_NOUN, "{number 2}[ {scale 3}] {currency 1}"),
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER ")(?:" SCALE ")? dollar" END, "{number 2}[ {scale 3}] {currency 1}"),
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER ")(?:-(?=\\w{1,3}illion))?" SCALE "(?: dollars)?", "{number 2} {scale 3} {currency 1 0}"),
    RULE(AT_MONEY, START "(<currency>) ?(" INTEGER ")\\.00(?!\\d)", "{number 2} {currency 1 2}"),
    RULE(AT_MONEY, START "(<coin>) ?0?\\.(?:0(\\d)|(\\d\\d))(?!\\d)", "[{whole 2} {coin 1 2}][{whole 3} {coin 1 3}]"),
    RULE(AT_MONEY, START "(<coin>) ?(" INTEGER ")\\.(?:0(\\d)|(\\d\\d))(?!\\d)", "{number 2} {currency 1 2} and [{whole 3} {coin 1 3}][{whole 4} {coin 1 4}]"),
    RULE(AT_MONEY, START "(<currency>) ?(" NUMBER "|\\.\\d+)(?: dollars)?", "{number 2} {currency 1 2}"),
    RULE(AT_DIGIT, "(" NUMBER "(?: \\w{1,3}illion)?) ?(<currency>)" END "(?! ?\\d)", "{read 2 1}"),
    RULE(AT_DIGIT | IF_DAY_FIRST, "(\\d\\d?)p" END, "{number 1} pence"),
    RULE(AT_DIGIT, "(" NUMBER ")(bn|tn|[mMkK](?= <counted>)|[MkB](?= \\p{Ll}{3,}s\\b))" END, "{number 1} {scale 2}"),
    RULE(AT_SIGN, "(?<=\\d|\\dk|illion)/(<period>)" END, " per {period 1}"),
    RULE(AT_SIGN, "(?<=\\d \\p{Ll}{1,12})/(<unit>|<period>)" END, " per {unit 1}"),

    /* ---- Telephone numbers and other codes ---- */
    RULE(AT_AMOUNT, "(?:\\+?1[ .-])?(?:\\(\\d{3}\\) ?|\\d{3}[.-])\\d{3}[ .-]\\d{4}" ALONE, "{digits 0}"),
    RULE(AT_SIGN, "\\+\\d{1,3}(?:(?:[ .-]\\(?\\d{1,6}\\)?){2,6}|\\d{7,12})" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "0\\d{2,4}(?:[ -]\\d{3,6}){1,2}" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "(?!\\d\\d0-\\d\\d[05]0|[89]\\d\\d-1\\d{3})\\d{3}-\\d{4}" ALONE "(?!-\\d)" NOT_A_COUNT, "{digits 0}"),
    RULE(AT_DIGIT, "(?=[\\d-]{10})\\d+(?:-\\d+){2,}" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "\\d{4}(?: \\d{4}){3}" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "(?<=\\b(?i:<dialled>):? )\\d{3,}" ALONE NOT_A_COUNT, "{digits 0}"),
    RULE(AT_DIGIT, "(?<=, [A-Z]{2} )\\d{5}(?:-\\d{4})?" ALONE, "{digits 0}"),
    RULE(AT_DIGIT, "0[xX]\\p{AHex}+" END, "{letters 0}"),
    RULE(AT_DIGIT | AT_JOINED, START "(?=\\p{AHex}*\\d[a-fA-F]+\\d)\\p{AHex}{7,}" END, "{letters 0}"),
    RULE(AT_DIGIT, "\\d{7,}+(?<!000)" ALONE NOT_A_COUNT, "{digits 0}"),
    RULE(AT_DIGIT, "(?<=\\b(?i:<labelled>)[ -])[1-9]\\d{2,3}" ALONE, "{pairs 0}"),
    RULE(AT_DIGIT, "(?<=\\p{Lu}-?|\\bi)([1-9]\\d{0,2})s" END, "{decade 1}"),
    RULE(AT_DIGIT, "(?<=\\p{Lu}-?|\\bi)[1-9]\\d\\d(?![\\d%]|[.,]\\d)", "{pairs 0}"),
    RULE(AT_DIGIT, "[1-9]\\d{2,3}(?=[A-Z]? (?:[NSEW]\\.? )?(?:" NAME " ){1,2}(?:<street>|Street|Avenue|Road|Drive|Lane|Boulevard)" END ")", "{pairs 0}"),
    RULE(AT_DIGIT, "(?:480|720|1080|1440|2160)(?=[pi]" END ")", "{pairs 0}"),

    /* ---- Versions ---- */
    RULE(AT_DIGIT, "(?=\\d{2,3}\\.)\\d+(?:\\.\\d{1,3}){3}(?::\\d+)?" END "(?!\\.\\d)", "{address 0}"),
    RULE(AT_JOINED, "(?<![\\p{L}\\p{N}]|ersion )(?:v|V(?=\\d+\\.\\d))(\\d++(?:\\.\\d++)*)", "version {dotted 1}"),
    RULE(AT_DIGIT, "\\d++(?:\\.\\d++){2,}", "{dotted 0}"),
    RULE(AT_DIGIT, "(?<=\\b(?i:<versioned>) )\\d+\\.\\d++" NOT_A_COUNT, "{dotted 0}"),
    RULE(AT_SIGN, "(?<=\\d)\\.x" END, " point X"),
    RULE(AT_SIGN, "(?<=\\d\\.\\d{1,3}\\.\\d{1,3})-(?=\\d++(?!\\.\\d))", " dash "),

    /* ---- Years and decades ---- */
    RULE(AT_DIGIT, "([12]\\d\\d0)'?s" END, "{decade 1}"),
    RULE(AT_AMOUNT, "(?:" START "'|(?<=\\b(?i:<before_decade>)[ -]))([1-9]\\d?0)'?s" END, "{decade 1}"),
    RULE(AT_SIGN, START "'(\\d\\d)" ALONE "(?!')", "{year 1}"),
    RULE(AT_DIGIT, "(1[1-9]\\d\\d|20\\d\\d)[-–/](\\d\\d)" ALONE "(?!-\\d)", "{year 1} to {year 2}"),
    RULE(AT_DIGIT, "(?<=\\b(?i:<before_year>) |\\b<month>\\.?(?: \\d\\d?" NTH "?)?,? )(?!1024|2048)[12]\\d{3}" ALONE NOT_A_COUNT, "{year 0}"),
    RULE(AT_DIGIT, "[1-9]\\d{2,3}(?= ?(?:BCE?|AD|CE|B\\.C|A\\.D)" END ")", "{year 0}"),
    RULE(AT_DIGIT, "(?<![=#*×+] ?)(?:1[1-4]\\d\\d(?! \\p{Ll}{2,}[^\\Wsuia]s\\b)|1[5-9]\\d\\d|20[0-3]\\d|20[4-9]0)" ALONE "(?!(?:" DASH "\\d++(?!s))? ?(?:<unit>|<counted>)" END "| ?[=*×+] ?\\d)", "{year 0}"),

    /* ---- Fractions and other numbers ---- */
    RULE(AT_DIGIT, "(" INTEGER ")" NTH END, "{ordinal 1}"),
    RULE(AT_DIGIT, "(\\d{1,3})[ -]1[/⁄]2" ALONE, "{number 1} and a half"),
    RULE(AT_DIGIT, "(\\d{1,3})[ -]([1-9]\\d?)[/⁄]([348]|16|32|64)" ALONE, "{number 1} and {fraction 2 3}"),
    RULE(AT_DIGIT, "(?<![\\d/])(?=1.[2-9]|2.[3-9]|3.[4-9]|4.[5-9]|5.[6-9]|[67].[89]|\\d.1[026]|\\d\\d?.(?:16|32|64|1000?))(\\d\\d?)[/⁄]([2-9]|1[026]|32|64|1000?)" NTH "?s?" ALONE, "{fraction 1 2}"),
    RULE(AT_SIGN, "(?<=\\d ?)(<vulgar>)", " and {vulgar 1 0}"),
    RULE(AT_SIGN, "<vulgar>", "{vulgar 0}"),
    RULE(AT_DIGIT, "([1-9])['′] ?(\\d\\d?)(?:\"|″|'')", "{number 1} foot {number 2}"),
    RULE(AT_DIGIT, "(\\d++(?:\\.\\d++)?)[eE]\\+?(-?\\d{1,3})" ALONE, "{number 1} times ten to the power of {read 2}"),
    RULE(AT_DIGIT, "(\\d{1,4})(?:x| x | ?× ?(?=\\d{3}))(\\d{1,4})" ALONE "(?!\\^| =)", "{number 1} by {number 2}"),
    RULE(AT_DIGIT, "(" NUMBER ")[x×]" END "(?! ?[-+=] ?\\d)", "{number 1} times"),
    RULE(AT_DIGIT, "(?<![\\d,])[1-9]\\d{0,2}(?:(?: \\d{3}){2,}| 0\\d\\d)" ALONE, "{whole 0}"),
    RULE(AT_AMOUNT, NUMBER, "{number 0}"),

    /* ---- Units ---- */
    RULE(AT_SIGN, "(?<=\\d)-(?=<unit>" END ")", " "),
    RULE(AT_WORD | AT_SIGN, "(?<=(?<![\\p{L}\\d.,–-])1 ?|\\d-|(?<!\\d ?)(?:<vulgar>|\\d/\\d) ?)" UNIT, " " UNIT_WORDS("")),
    RULE(AT_WORD | AT_SIGN, "(?<=\\b[Aa]n? [\\d.,]{1,9} ?)" UNIT BEFORE_NOUN, " " UNIT_WORDS("")),
    RULE(AT_WORD | AT_SIGN, "(?<=(?<!\\p{L}\\d{0,3})\\d ?|<vulgar> ?|illion )(?!\\p{Lu}\\. \\p{Lu})" UNIT, " " UNIT_WORDS(" 0")),
    RULE(AT_LISTED, "(?<=\\d)in" END "|(?<=\\d )in\\.(?= \\p{Ll})", "inches"),

    /* ---- Roman numerals ---- */
    RULE(AT_CAPITALS, "(?<=\\b(?i:<numbered>) )(?![CDLM]" END "|[IX](?: \\p{Ll}|'))" ROMAN, "{roman 1}"),
    RULE(AT_CAPITALS, "(?<=\\b(?=\\p{Lu})(?i:<numbered>) )(?<!Mark )[IX]" END "(?!'[^s])", "{roman 0}"),
    RULE(AT_CAPITALS, "(?<=\\b<ruler> " NAME " )" SMALL_ROMAN, "the {regnal 1}"),
    RULE(AT_CAPITALS, "(?<=\\b<regnal_name> )(?!I(?:'[^s]| (?!of|and|in|to|ruled|reigned|died))|[IVX]\\. \\p{Lu}|X" END ")" SMALL_ROMAN, "the {regnal 1}"),
    RULE(AT_CAPITALS, "(?<=(?:\\b<regnal_name>| \\p{Lu}\\.) " NAME ",? )(III?|IV)" END, "the {regnal 1}"),
    RULE(AT_CAPITALS, "^(?![CDLM]\\W|MIX|DC|CD|MD)" ROMAN "(?=\\.?$)", "{roman 1}"),
    RULE(AT_CAPITALS, "(?<=" NAME " )(?=[IVX]{2})(?!XXX?" END ")" SMALL_ROMAN, "{roman 1}"),
    RULE(AT_CAPITALS, START "(?=II|VII|X[IV]|XX[IV])" SMALL_ROMAN, "{roman 1}"),
    RULE(AT_SIGN, "\\(((?=[ivx]{2}|[iv]\\) )x?(?:i[xv]|v?i{0,3}))\\)", "({roman 1})"),

    /* ---- Abbreviations and initials ---- */
    RULE(AT_LISTED, "(?<=\\d[A-Z]? (?:[NSEW]\\.? )?(?:" NAME " ){1,2}|\\d" NTH " )(<street>)" END "\\.?", "{street 1}"),
    RULE(AT_LISTED, "(<bare_title>)\\.?(?= \\p{Lu})", "{bare_title 1}"),
    RULE(AT_LISTED, "(<title>)\\.(?= \\p{Lu})", "{title 1}"),
    RULE(AT_LISTED, "(?<=" NAME " )(<street>)" END "\\.?", "{street 1}"),
    RULE(AT_LISTED, "(Mrs?|Ms|Dr|Prof)\\.", "{bare_title 1}"),
    RULE(AT_CAPITALS, "(?<=\\d )([NSEW])\\.(?= (?:" NAME "|\\d+" NTH "))", "{compass 1}"),
    RULE(AT_LISTED, "(?<=" NAME ", |\\b[DR]-)(<state>)\\.(?=[,)]| \\p{Ll})", "{state 1}"),
    RULE(AT_WORD, START "(<numbering>)\\. ?(?=\\d|[IVX]{2,}" END ")", "{numbering 1} "),
    RULE(AT_WORD, START "(<short>)(?:\\.|(?<=\\.\\p{L}))" END, "{short 1}"),
    RULE(AT_WORD | AT_SIGN, START "(<bare_short>)" END "(?:\\.(?!\\.))?", "{bare_short 1}"),
    RULE(AT_LISTED, "(?<=\\p{L}[.,]? )v\\.(?= \\p{Lu})", "versus"),
    RULE(AT_LISTED, "(?<=\\bet )al\\.", "al"),
    RULE(AT_JOINED, START "\\p{Lu}(?:\\.\\p{Lu})+" END "\\.?", "{letters 0}"),
    RULE(AT_CAPITALS, START "(?!^A)(\\p{Lu})\\.(?= \\p{L})", "{copy 1}"),
    RULE(AT_CAPITALS, "(?<=\\p{Ll} |\\d)A(?= \\p{Ll})", "A"), /* the letter, and no article */

    /* ---- Signs ---- */
    RULE(AT_SIGN, "([=^~*+#<>])\\1{3,}+", " "), /* a line, drawn in signs */
    RULE(AT_SIGN, "(?<=\\d )[-–](?= [\\d.]+ =)", "minus"),
    RULE(AT_SIGN, "(?<=[\\d%°]|\\d ?[ap]\\.?m\\.?|\\d0s)(?<!\\p{L}-?\\d{1,4}|\\p{L}\\d?\\.\\d|\\d-\\d{1,4}|\\b(?:ISO|IEC|EN|Boeing) \\d{3,5})-(?=[$£€]?\\.?\\d(?!\\d*-\\d))", " to "),
    RULE(AT_SIGN, "(?<=(?:[\\d%°]|\\d ?[ap]\\.?m\\.?|\\d0s) ?)(?:–|--|(?<= )-(?= ))(?= ?[$£€]?\\d)|(?<=\\d{4})—(?=\\d{4})", " to "),
    RULE(AT_SIGN, "(?<![\\p{L}\\p{N})%.'\"-])[-–](?=[$£€]?\\.?\\d)", "minus "),
    RULE(AT_SIGN, "(?<=\\d)-(?=\\p{L}|\\d)|(?<=\\p{L})-(?=\\d)", " "),
    RULE(AT_SIGN, "(?<![\\p{L}\\p{N}-])(--?)(?=\\p{L}[\\w-]*(?:[ =,.;:)]|$))(?<=^--?| --?)", "{address 1} "),
    RULE(AT_SIGN, "--+(?!>)|(?<= )-(?= )", "—"),
    RULE(AT_SIGN, "(?<=\\d),(?=\\d)", ", "),
    RULE(AT_SIGN, "(?<=\\d):(?=\\d)", " to "),
    RULE(AT_SIGN, "(?<=\\d )/(?= \\d)", "divided by"),
    RULE(AT_SIGN, "(?<=\\d)/(?=\\d)|(?<![/.]\\w{1,20})(?<=\\p{L})/(?=\\p{L}++(?![/_]|\\.\\w))|_+", " "),
    RULE(AT_SIGN, "(?<=[\\p{L}\\p{N}])/(?=\\w)", " slash "),
    RULE(AT_SIGN, "(?<=[\\p{L}\\p{N})=(]|^| )\\.(?=\\p{Ll}|NET)|(?<=\\p{L}{2})\\.(?=\\d)", " dot "),
    RULE(AT_SIGN, "#(?=\\d)", "number "),
    RULE(AT_SIGN, "~(?= ?[$£€]?\\d)", "about "),
    RULE(AT_SIGN, "(?<=\\d ?)\\*(?= ?\\d)", " times "),
    RULE(AT_SIGN, "(?<=\\w)(?:²|\\^2(?!\\d))", " squared"),
    RULE(AT_SIGN, "(?<=\\w)(?:³|\\^3(?!\\d))", " cubed"),
    RULE(AT_SIGN, "(?<=\\w)\\^(?=-?\\w)", " to the power of "),
    RULE(AT_SIGN, "<=", " less than or equal to "),
    RULE(AT_SIGN, ">=", " greater than or equal to "),
    RULE(AT_SIGN, "(?<=[\\w)] ?)={1,3}(?![=>])", " equals "),
    RULE(AT_SIGN, "!==?", " is not equal to "),
    RULE(AT_SIGN, "(?<=\\w )<(?= \\w)|<(?= ?[$.]?\\d)", " less than "),
    RULE(AT_SIGN, "(?<=\\w )>(?= \\w)|(?<![\\w-])>(?= ?[$.]?\\d)", " greater than "),
    RULE(AT_SIGN, "<symbol>", " {symbol 0} "),
    RULE(AT_SIGN, "[™®†‡]", ""),

    /* ---- SSML's say-as ---- */
    SAID_AS("|characters|spell-out|verbatim", ".+", "{letters 0}"),
    SAID_AS("|digits|telephone", "[\\d ()+./-]*\\d", "{digits 0}"),
    SAID_AS("|cardinal|number", "(?:[-−]())?(" NUMBER ")", "[minus {copy 1}]{number 2}"),
    SAID_AS("|cardinal|number", "(?i)" ROMAN, "{roman 1}"),
    SAID_AS("|ordinal", "(" INTEGER ")(?:\\.|" NTH ")?", "{ordinal 1}"),
    SAID_AS("|ordinal", "(?i)" ROMAN, "{regnal 1}"),
    SAID_AS("|fraction", "(?:(\\d+)[ +])?(\\d{1,9})/(\\d{1,9})", "[{number 1} and ]{fraction 2 3}"),
    SAID_AS("|date y|date|year", "\\d{2,4}", "{year 0}"),
    DATE(0, MONTH "[-/.]" DAY "(?:[-/.](\\d{4}|\\d\\d))?", 3, 1, 2, "", "|date mdy|date md"),
    DATE(0, DAY "[-/.]" MONTH "(?:[-/.](\\d{4}|\\d\\d))?", 3, 2, 1, "", "|date dmy|date dm"),
    DATE(0, "(\\d{4}|\\d\\d)[-/.]?" MONTH "[-/.]?" DAY "$", 1, 2, 3, "", "|date ymd"),
    SAID_AS("|date my", MONTH "[-/.](\\d{4})", "{nth_month 1} {year 2}"),
    SAID_AS("|date ym", "(\\d{4})[-/.]" MONTH, "{nth_month 2} {year 1}"),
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

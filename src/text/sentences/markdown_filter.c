#include "text/sentences/markdown_filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "text/punctuation.h"

enum { LONGEST_MARK = 200, LONGEST_TARGET = 600, LONGEST_NAME = 12, LONGEST_PAUSE_TAG = 32 };
enum { LONGEST_PAUSE = 60000 }; /* in milliseconds */

/* What a character becomes once it is known to be part of a mark. */
enum { DROPPED = -1, BECOMES_COMMA = -2, BECOMES_BREAK = -3, BECOMES_PAUSE = -4 };

typedef struct {
    UChar32 c;
    bool is_text; /* It is no mark, whatever it looks like. */
    int milliseconds;
    origin from;
} character;

/* The waiting text. A decision that has looked past its end must be made again later. */
typedef struct {
    character *at;
    size_t length;
    bool ran_out;
} view;

static UChar32 peek(view *v, size_t i)
{
    v->ran_out |= i >= v->length;
    return i >= v->length ? '\n' : v->at[i].is_text ? 'x' : v->at[i].c;
}

/* The index of the first character from `i` on that is not in the set. */
static size_t skip(view *v, size_t i, const uint_least32_t *set)
{
    while (i < LONGEST_MARK && unicode_among(peek(v, i), set))
        i++;
    return i;
}

static void drop(view *v, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        v->at[i] = (character){ DROPPED, .from = v->at[i].from };
}

/* The index after the ASCII `text`, if that stands at `i` in any case; otherwise 0. */
static size_t skip_text(view *v, size_t i, const char *text)
{
    for (; *text; text++)
        if (u_tolower(peek(v, i++)) != *text) return 0;
    return i;
}

/* ---- The start of a line --------------------------------------------------------------------- */

typedef struct {
    enum { PLAIN, BLANK, HEADING, BULLET, NUMBERED, ROW, RULER, FENCE } kind;
    size_t marks; /* characters to drop */
    size_t stop;  /* the index after a list's number, or after a fence's marks */
} opening;

static bool is_blank(UChar32 c)
{
    return c == ' ' || c == '\t';
}

static opening open_number(const markdown_filter *u, view *v, size_t at)
{
    const size_t stop = skip(v, at, U"0123456789");
    const bool is_first = stop == at + 1 && peek(v, at) == '1';
    if (stop > at + 3 || !(is_first || u->may_list || u->block == BLOCK_ITEM || !u->previous) ||
        !unicode_among(peek(v, stop), U".)") || !is_blank(peek(v, stop + 1)))
        return (opening){ PLAIN, .marks = at };
    return (opening){ NUMBERED, at, stop };
}

/* Some writers put no space after a bullet. A short word is an option, as in "-rf", and a number
 * is negative unless the item before it was written in that way. */
static bool is_tight_bullet(const markdown_filter *u, view *v, size_t at)
{
    if (peek(v, at) != '-' || !(u->may_list || !u->previous)) return false;
    if (u_isdigit(peek(v, at + 1))) return u->block == BLOCK_ITEM && u->is_tight;
    return u_isalpha(peek(v, at + 1)) && u_islower(peek(v, at + 2)) && u_islower(peek(v, at + 3));
}

static opening open_bullet(const markdown_filter *u, view *v, size_t at)
{
    if (is_tight_bullet(u, v, at)) return (opening){ BULLET, .marks = at + 1 };
    if (!is_blank(peek(v, at + 1)) || peek(v, skip(v, at, U"-*+ \t")) == '\n')
        return (opening){ PLAIN, .marks = at }; /* emphasis, or a rule */
    const size_t box = skip(v, at + 1, U" \t");
    const bool is_task =
        peek(v, box) == '[' && unicode_among(peek(v, box + 1), U" xX") && peek(v, box + 2) == ']';
    return (opening){ BULLET, .marks = is_task ? box + 3 : box };
}

static bool ends_line(view *v, size_t at)
{
    return peek(v, skip(v, at, U" \t")) == '\n';
}

/* The index after a run of three or more marks that could be a fence's, or 0. */
static size_t skip_fence(view *v, size_t at)
{
    const UChar32 c = peek(v, at);
    const size_t end = c == '`' || c == '~' ? skip(v, at, (const uint_least32_t[]){ c, 0 }) : at;
    return end >= at + 3 ? end : 0;
}

static bool closes_fence(const markdown_filter *u, view *v, size_t at)
{
    const size_t end = peek(v, at) == u->fence.mark ? skip_fence(v, at) : 0;
    return end >= at + u->fence.length && ends_line(v, end);
}

/* A language's name may follow the marks, and settings such as title="a" that name. Other words
 * are prose, and would be lost with the line. */
static bool opens_fence(view *v, size_t at)
{
    size_t i = skip_fence(v, at);
    if (!i) return false;
    for (i = skip(v, i, U" "); i < LONGEST_MARK && peek(v, i) > ' ' && peek(v, i) != '`';)
        i++;
    for (bool is_plain = !ends_line(v, i); i < LONGEST_MARK && peek(v, i) != '`'; i++) {
        if (peek(v, i) == '\n') return !is_plain;
        is_plain &= !unicode_among(peek(v, i), U"={");
    }
    return false;
}

static opening open_line(const markdown_filter *u, view *v)
{
    size_t at = skip(v, 0, U" \t");
    while (at < LONGEST_MARK && peek(v, at) == '>' && !u_isdigit(peek(v, at + 1)))
        at = skip(v, at + 1, U" \t");
    const UChar32 c = peek(v, at);
    if (u->fence.mark ? closes_fence(u, v, at) : opens_fence(v, at))
        return (opening){ FENCE, at, skip_fence(v, at) };
    if (c == '\n') return (opening){ BLANK, .marks = at };
    if (u->fence.mark) return (opening){ PLAIN, .marks = 0 };
    if (c == '#' && is_blank(peek(v, skip(v, at, U"#"))))
        return (opening){ HEADING, .marks = skip(v, at, U"#") };
    if (c == '|')
        return (opening){ peek(v, skip(v, at, U"|-: \t")) == '\n' ? RULER : ROW, .marks = at + 1 };
    if (unicode_among(c, U"-*+•◦▪‣")) return open_bullet(u, v, at);
    return c >= '0' && c <= '9' ? open_number(u, v, at) : (opening){ PLAIN, .marks = at };
}

static utter_status end_block(markdown_filter *u, cutter *out, text_gap gap)
{
    if (u->block != BLOCK_PROSE || u->fence.mark) TRY(cutter_punctuate(out, '.'));
    u->block = BLOCK_PROSE;
    return cutter_break(out, gap);
}

/* Tildes with no language after them may only part the scenes of a story, so their text is read. */
static void toggle_fence(markdown_filter *u, view *v, opening o)
{
    const UChar32 mark = u->fence.mark ? 0 : peek(v, o.marks);
    u->fence.mark = mark;
    u->fence.length = o.stop - o.marks;
    u->fence.is_skipped = mark && !u->reads_code && (mark == '`' || !ends_line(v, o.stop));
}

static int number_at(view *v, size_t at, size_t end)
{
    int number = 0;
    for (; at < end; at++)
        number = 10 * number + (peek(v, at) - '0');
    return number;
}

static utter_status start_line(markdown_filter *u, view *v, opening o, cutter *out)
{
    if (o.kind != PLAIN) u->is_tight = o.kind == BULLET && peek(v, o.marks - 1) == '-';
    drop(v, 0, o.marks);
    u->in_line = true;
    if (o.kind == PLAIN) return UTTER_OK;
    const bool is_apart = o.kind == BLANK || o.kind == HEADING || o.kind == FENCE;
    TRY(end_block(u, out, is_apart ? GAP_PARAGRAPH : GAP_SENTENCE));
    if (o.kind == FENCE) toggle_fence(u, v, o);
    if (o.kind == BLANK) u->item = u->parentheses = u->stars = 0;
    u->skips_line = o.kind == FENCE || o.kind == RULER || o.kind == BLANK;
    if (o.kind == HEADING) u->block = BLOCK_HEADING;
    if (o.kind == BULLET || o.kind == NUMBERED) u->block = BLOCK_ITEM;
    if (o.kind == ROW) u->block = BLOCK_ROW;
    if (o.kind != NUMBERED) return UTTER_OK;
    u->item = number_at(v, o.marks, o.stop);
    v->at[o.stop].c = ':'; /* A stop would make a sentence of the number. */
    return UTTER_OK;
}

static utter_status end_line(markdown_filter *u, span source, cutter *out)
{
    const bool was_skipped = u->skips_line;
    u->may_list = was_skipped || u->block != BLOCK_PROSE || unicode_among(u->previous, U":.!?");
    u->in_line = u->has_words = u->skips_line = u->in_phonemes = u->in_run_in = false;
    u->previous = '\n';
    if (was_skipped) return UTTER_OK;
    if (u->block == BLOCK_HEADING) return end_block(u, out, GAP_PARAGRAPH);
    if (u->block == BLOCK_ROW || u->fence.mark) return end_block(u, out, GAP_SENTENCE);
    return cutter_add(out, '\n', (origin){ .source = source });
}

/* ---- Within a line --------------------------------------------------------------------------- */

/* The index of `closer`, or 0 if something else ends the search. */
static size_t find(view *v, size_t from, size_t most, UChar32 opener, UChar32 closer)
{
    for (size_t i = from, depth = 0; i < from + most; i++) {
        const UChar32 c = peek(v, i);
        if (c == closer && depth == 0) return i;
        if (c == '\n' && (closer == ')' || v->ran_out || peek(v, i - 1) == '\n')) break;
        depth += (c == opener) - (c == closer);
    }
    return 0;
}

static utter_status annotate_label(markdown_filter *u, view *v, span label, span target)
{
    if (peek(v, target.start) != '/') return UTTER_OK;
    buffer text = { 0 };
    const annotation *sound = NULL;
    utter_status status = UTTER_OK;
    for (size_t i = target.start; status == UTTER_OK && i < target.end; i++)
        status = unicode_append(&text, MAX(peek(v, i), ' '));
    if (status == UTTER_OK)
        status = annotation_of_link(&u->annotations, (byte_string){ text.data, text.size }, &sound);
    buffer_free(&text);
    for (size_t i = label.start; sound && i < label.end; i++)
        v->at[i].from.annotation = sound;
    return status;
}

/* "[label](target)", which "[S1](laughs)" and "a[0](x)" are not. */
static utter_status drop_link(markdown_filter *u, view *v, size_t open)
{
    if ((u_isalnum(u->previous) && open == 0) ||
        (peek(v, open + 1) == 'S' && u_isdigit(peek(v, open + 2)) && peek(v, open + 3) == ']'))
        return UTTER_OK;
    const size_t close = find(v, open + 1, LONGEST_MARK, '[', ']');
    if (!close || peek(v, close + 1) != '(') return UTTER_OK;
    const size_t end = find(v, close + 2, LONGEST_TARGET, '(', ')');
    if (!end) return UTTER_OK;
    TRY(annotate_label(u, v, (span){ open + 1, close }, (span){ close + 2, end }));
    drop(v, 0, open + 1);
    drop(v, close, end + 1);
    return UTTER_OK;
}

size_t pause_tag_size(byte_string text, int *milliseconds)
{
    enum { MOST_DIGITS = 5 };
    static const char name[] = "[pause", digits[] = "0123456789";
    char tag[LONGEST_PAUSE_TAG + 1] = "";
    memcpy(tag, text.data, MIN(text.size, LONGEST_PAUSE_TAG));
    if (strncasecmp(tag, name, strlen(name)) != 0) return 0;
    const char *start = tag + strlen(name) + strspn(tag + strlen(name), ": ="), *p = start;
    if (strspn(p, digits) > MOST_DIGITS) return 0;
    int value = 0; /* in thousandths of the unit */
    for (; u_isdigit((uint8_t)*p); p++)
        value = 10 * value + 1000 * (*p - '0');
    if (*p == '.')
        for (int scale = 100; u_isdigit((uint8_t) * ++p); scale /= 10)
            value += scale * (*p - '0');
    if (p == start) return 0;
    p += strspn(p, " ");
    const bool in_milliseconds = strncasecmp(p, "ms", 2) == 0;
    p += in_milliseconds ? 2 : *p == 's';
    *milliseconds = MIN(in_milliseconds ? value / 1000 : value, LONGEST_PAUSE);
    return *p == ']' ? (size_t)(p + 1 - tag) : 0;
}

static void mark_pause(view *v)
{
    if (!skip_text(v, 0, "[pause")) return;
    char tag[LONGEST_PAUSE_TAG];
    size_t size = 0;
    for (UChar32 c = 0; size < sizeof tag && c != ']' && (c = peek(v, size)) >= ' ' && c <= '~';)
        tag[size++] = (char)c;
    int milliseconds;
    if (v->ran_out || !pause_tag_size((byte_string){ tag, size }, &milliseconds)) return;
    drop(v, 0, size);
    v->at->c = BECOMES_PAUSE;
    v->at->milliseconds = milliseconds;
}

/* Whether the line goes on to an item of this number, with a stop. */
static bool has_item(view *v, size_t from, int number)
{
    char mark[16];
    snprintf(mark, sizeof mark, " %d. ", number);
    for (size_t i = from; i < LONGEST_MARK && peek(v, i) != '\n'; i++)
        if (skip_text(v, i, mark)) return true;
    return false;
}

/* A number and a stop may also end a sentence, so they start an item only beside other items. */
static bool stop_marks_item(const markdown_filter *u, view *v, size_t stop, int number)
{
    const bool follows_clause = unicode_among(u->previous, U":;.!?");
    if (number == 1) return follows_clause && has_item(v, stop, 2);
    return follows_clause || u->in_run_in || has_item(v, stop, number + 1);
}

/* "2) " or "2. " starts the next item of a list within a line, if no parenthesis is open. */
static void mark_item(markdown_filter *u, view *v)
{
    const size_t stop = skip(v, 1, U"0123456789");
    if (stop == 1 || stop > 3 || u->parentheses || !unicode_among(peek(v, stop), U".)") ||
        peek(v, stop + 1) != ' ')
        return;
    const int number = number_at(v, 1, stop);
    if ((number != 1 && number != u->item + 1) ||
        (peek(v, stop) == '.' && !stop_marks_item(u, v, stop, number)) || v->ran_out)
        return;
    u->item = number;
    u->in_run_in = true;
    v->at->c = BECOMES_BREAK;
    v->at[stop].c = ':';
}

/* ---- HTML ------------------------------------------------------------------------------------ */

/* Puts the ASCII letters and digits at `at` into `name`, between spaces. Returns their end. */
static size_t take_name(view *v, size_t at, char name[LONGEST_NAME + 3])
{
    size_t size = 0;
    name[size++] = ' ';
    for (; size <= LONGEST_NAME && peek(v, at) <= 'z' && u_isalnum(peek(v, at)); at++)
        name[size++] = (char)u_tolower(peek(v, at));
    memcpy(name + size, " ", 2);
    return at;
}

/* The index after the tag whose name ends here, or 0. "a <b and c> d" has no attribute's "=". */
static size_t tag_end(view *v, size_t at)
{
    const size_t end = skip(v, at, U" /");
    if (peek(v, end) == '>') return end + 1;
    size_t i = end;
    while (i < LONGEST_MARK && (u_isalpha(peek(v, i)) || peek(v, i) == '-'))
        i++;
    const size_t close = end > at && peek(v, i) == '=' ? find(v, i, LONGEST_TARGET, '<', '>') : 0;
    return close ? close + 1 : 0;
}

/* The rules tell a power from the number of a note. */
static void raise_digits(view *v, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        v->at[i].c = (UChar32)(v->at[i].c == '-' ? U'⁻' : U"⁰¹²³⁴⁵⁶⁷⁸⁹"[v->at[i].c - '0']);
}

/* "The <think> tag" in the middle of a line only mentions it, unless its end is near. */
static bool opens_thought(const markdown_filter *u, view *v)
{
    for (size_t i = 0; u->has_words && !skip_text(v, i, "</think"); i++)
        if (i == LONGEST_TARGET || v->ran_out || skip_text(v, i, "\n\n")) return false;
    return true;
}

static void drop_tag(markdown_filter *u, view *v)
{
    static const char thoughts[] = " think thinking ";
    static const char cells[] = " br td th ";
    static const char blocks[] =
        " p div li ul ol tr table h1 h2 h3 h4 h5 h6 hr blockquote details summary ";
    static const char inline_tags[] =
        " a b i u s em strong span code kbd mark small sub sup del ins font img center abbr cite ";
    char name[LONGEST_NAME + 3];
    const bool closes = peek(v, 1) == '/';
    const size_t name_end = take_name(v, 1 + closes, name);
    const bool is_thought = strstr(thoughts, name), is_block = is_thought || strstr(blocks, name);
    if (!is_block && !strstr(cells, name) && !strstr(inline_tags, name)) return;
    const size_t end = tag_end(v, name_end);
    const size_t raised =
        end && !closes && !strcmp(name, " sup ") ? skip(v, end, U"-0123456789") : 0;
    const bool is_raised = raised && peek(v, raised) == '<';
    const bool is_power = raised && !is_raised && u_isdigit(u->previous) && /* 2<sup>n</sup> */
                          !u_isalpha(peek(v, end + 1));
    if (!end || (is_thought && !closes && !opens_thought(u, v)) || v->ran_out) return;
    if (is_raised) raise_digits(v, end, raised);
    drop(v, 0, end);
    if (is_thought) u->in_thought = !closes && !u->reads_code;
    if (is_power) v->at->c = '^';
    if (is_block) v->at->c = BECOMES_BREAK;
    if (strstr(cells, name) && !closes) v->at->c = BECOMES_COMMA;
}

static UChar32 entity_value(const char *name, bool is_number)
{
    static const char names[] =
        " amp lt gt quot apos nbsp ndash mdash hellip lsquo rsquo ldquo rdquo"
        " copy reg trade deg euro pound cent times frac12 eacute ";
    static const uint_least32_t values[] = U"&<>\"' –—…‘’“”©®™°€£¢×½é";
    if (is_number) {
        char *end;
        const long c = strtol(name + 1 + (name[1] == 'x'), &end, name[1] == 'x' ? 16 : 10);
        return *end == ' ' && c >= ' ' && c <= UCHAR_MAX_VALUE && U_IS_UNICODE_CHAR(c) ? (UChar32)c
                                                                                       : 0;
    }
    const char *found = strstr(names, name);
    size_t index = 0;
    for (const char *p = names; found && p < found; p++)
        index += *p == ' ';
    return found ? (UChar32)values[index] : 0;
}

static void replace_entity(view *v)
{
    char name[LONGEST_NAME + 3];
    const bool is_number = peek(v, 1) == '#';
    const size_t end = take_name(v, 1 + is_number, name);
    const UChar32 c = peek(v, end) == ';' ? entity_value(name, is_number) : 0;
    if (!c) return;
    v->at->from.source.end = v->at[end].from.source.end;
    drop(v, 0, end + 1);
    v->at->c = c;
    v->at->is_text = c != ' ';
}

/* ---- Deciding -------------------------------------------------------------------------------- */

/* Whether emphasis that opens with this run of stars is closed, as it is not after "**kwds" or
 * "*67". Within a word it must close in that word. A sentence that is too long to wait for is taken
 * to close it. */
static bool stars_close(view *v, size_t run, bool in_word)
{
    bool sentence_ended = false;
    for (size_t i = run; i < LONGEST_MARK; i++) {
        const UChar32 c = peek(v, i), last = peek(v, i - 1);
        if (c <= ' ' && (in_word || v->ran_out || (c == '\n' && last == '\n'))) return false;
        sentence_ended |= c <= ' ' && unicode_among(last, U".!?");
        if (c != '*' || last == '*') continue;
        if (last > ' ' && last != '(') return true;
        const bool opens_again = skip(v, i, U"*") == i + run && peek(v, i + run) > ' ';
        if (opens_again) return false;
    }
    return !sentence_ended;
}

/* Whether the word at `at` is a name that code puts stars before, as in "*p" and "**kwargs". */
static bool is_starred_name(view *v, size_t at)
{
    char name[LONGEST_NAME + 3];
    const size_t end = take_name(v, at, name);
    if (!u_islower(peek(v, at))) return false;
    if (end == at + 1) return !strstr(" a i ", name) && !u_isalpha(peek(v, end));
    return unicode_among(peek(v, end), U"_;[") ||
           strstr(" args argv kw kwargs kwds ptr self ", name);
}

/* Whether a run of stars with text on at least one side is a mark: of emphasis, or of a note. */
static bool stars_are_mark(const markdown_filter *u, view *v, size_t run)
{
    const UChar32 before = u->previous, after = peek(v, run);
    if (u->stars) return true;
    if (!u_isalnum(after)) { /* "*.txt", "[a-z]*" and "x*(y)" */
        const bool could_be_code = before <= ' ' ? unicode_among(after, U"./,;:)?=")
                                                 : unicode_among(before, U"]:=/(_") || after == '(';
        return !could_be_code || stars_close(v, run, false);
    }
    if (u_isalnum(before)) /* "x**2" and "a*b", but not "d**n" */
        return !u_isdigit(after) && ((run > 1 && !u_isdigit(before)) || stars_close(v, run, true));
    const bool could_be_code = u_isdigit(after) ? run == 1 : is_starred_name(v, run);
    return !could_be_code || stars_close(v, run, false);
}

static void count_stars(markdown_filter *u, UChar32 after, int run)
{
    const bool follows_gap = u->previous <= ' ' || u->previous == '(';
    const bool opens = after > ' ' && (follows_gap || (!u->stars && u_isalnum(after)));
    u->stars = MAX(0, MIN(u->stars + (opens ? run : -run), LONGEST_MARK));
}

/* Not the signs in "2 * 3", "2*3" and "snake_case", nor a rule. */
static void drop_emphasis(markdown_filter *u, view *v)
{
    const UChar32 c = v->at->c;
    const size_t run = skip(v, 0, (const uint_least32_t[]){ c, 0 });
    const UChar32 before = u->previous, after = peek(v, run);
    const bool stands_alone = (before <= ' ' && after <= ' ' && after != DROPPED) ||
                              (before == after && unicode_among(before, U"\"'"));
    const bool is_inside =
        c == '_' ? u_isalnum(before) && (u_isalnum(after) || (after == '*' && !u->stars))
                 : u_isdigit(before) && u_isdigit(after);
    if (stands_alone || is_inside || before == c || (c == '~' && run == 1) ||
        (c == '*' && !stars_are_mark(u, v, run)) || v->ran_out)
        return;
    if (c == '*') count_stars(u, after, (int)run);
    drop(v, 0, run);
}

/* Between backticks, a tag, an entity or a star is only mentioned. */
static utter_status drop_backticks(markdown_filter *u, view *v)
{
    const size_t close = find(v, 1, LONGEST_MARK, 0, '`');
    if (v->ran_out) return UTTER_OK;
    char code[LONGEST_MARK];
    for (size_t i = 1; i < close; i++)
        code[i - 1] = (char)MIN(MAX(peek(v, i), ' '), 0x7F);
    const annotation *names = NULL;
    if (close) TRY(annotation_of_code(&u->annotations, (byte_string){ code, close - 1 }, &names));
    for (size_t i = 1; i < close; i++) {
        v->at[i].is_text |= names || unicode_among(peek(v, i), U"<&*_~\\");
        if (names) v->at[i].from.annotation = names;
    }
    drop(v, 0, 1);
    drop(v, close, close + 1);
    return UTTER_OK;
}

/* A stop or a parenthesis needs no escape after a space, so there the backslash is text. */
static void drop_escape(const markdown_filter *u, view *v)
{
    const UChar32 c = peek(v, 1);
    if (unicode_among(c, U"*_`#[](|!-$") || (u->previous > ' ' && unicode_among(c, U".)")))
        drop(v, 0, 1);
}

static utter_status drop_marks(markdown_filter *u, view *v)
{
    if (peek(v, 0) == '[') mark_pause(v);
    const UChar32 c = peek(v, 0);
    if (c == '[' && !v->ran_out && peek(v, 1) != '[' && u->previous != '[') TRY(drop_link(u, v, 0));
    if (c == '!' && u->previous <= ' ' && peek(v, 1) == '[') TRY(drop_link(u, v, 1));
    if (c == '<') drop_tag(u, v);
    if (c == '&') replace_entity(v);
    if (c == ' ' && u->previous > ' ') mark_item(u, v);
    if (c == '*' || c == '_' || c == '~') drop_emphasis(u, v);
    if (c == '`') TRY(drop_backticks(u, v));
    if (c == '\\') drop_escape(u, v);
    if (c == '#' && u->block == BLOCK_HEADING && u->previous == ' ') {
        const size_t end = skip(v, 0, U"# ");
        if (peek(v, end) == '\n' && !v->ran_out) drop(v, 0, end);
    }
    return UTTER_OK;
}

static utter_status pass_on(markdown_filter *u, view *v, cutter *out)
{
    const character first = *v->at;
    const UChar32 c = peek(v, 0);
    if (c == '\n') return end_line(u, first.from.source, out);
    if (c == DROPPED || u->skips_line || u->fence.is_skipped) return UTTER_OK;
    if (c == u->previous && unicode_among(c, U"[]")) u->in_phonemes = c == '[';
    u->has_words |= u_isalnum(c);
    u->previous = c < 0 ? ' ' : c;
    u->parentheses = MAX(0, MIN(u->parentheses + (c == '(') - (c == ')'), LONGEST_MARK));
    if (c == BECOMES_PAUSE) return cutter_pause(out, first.milliseconds);
    if (c == BECOMES_BREAK) {
        TRY(cutter_punctuate(out, '.'));
        return cutter_break(out, GAP_SENTENCE);
    }
    if (c != BECOMES_COMMA && (c != '|' || u->block != BLOCK_ROW))
        return cutter_add(out, first.c, first.from);
    if (c != '|' || peek(v, skip(v, 0, U"| \t")) != '\n') TRY(cutter_punctuate(out, ','));
    return cutter_add(out, ' ', first.from);
}

/* Sets v->ran_out if the first character must wait. */
static utter_status decide(markdown_filter *u, view *v, cutter *out)
{
    if (u->in_thought) {
        if (skip_text(v, 0, "</think")) drop_tag(u, v);
        if (u->in_thought) return UTTER_OK;
    }
    if (!u->in_line) {
        const opening o = open_line(u, v);
        if (v->ran_out) return UTTER_OK;
        TRY(start_line(u, v, o, out));
    }
    /* Some writers close a fence at the end of its last line. */
    if (u->fence.mark == '`' && !u->skips_line && closes_fence(u, v, 0) && !v->ran_out)
        TRY(start_line(u, v, (opening){ .kind = FENCE }, out));
    if (!u->fence.mark && !u->in_phonemes && !u->skips_line) TRY(drop_marks(u, v));
    if (peek(v, 0) == '|' && u->block == BLOCK_ROW) skip(v, 0, U"| \t");
    return v->ran_out ? UTTER_OK : pass_on(u, v, out);
}

utter_status markdown_filter_add(markdown_filter *u, UChar32 c, origin from, cutter *out)
{
    const character added = { c, from.annotation != NULL, .from = from };
    TRY(buffer_append(&u->waiting, &added, sizeof added));
    const size_t count = u->waiting.size / sizeof(character);
    size_t done = 0;
    for (; done < count; done++) {
        view v = { (character *)u->waiting.data + done, count - done, false };
        TRY(decide(u, &v, out));
        if (v.ran_out) break;
    }
    buffer_drop_first(&u->waiting, done * sizeof(character));
    return UTTER_OK;
}

/* A blank line settles everything. */
utter_status markdown_filter_end(markdown_filter *u, cutter *out)
{
    for (int i = 0; i < 2; i++)
        TRY(markdown_filter_add(u, '\n', (origin){ 0 }, out));
    return UTTER_OK;
}

utter_status markdown_filter_flush(markdown_filter *u, cutter *out)
{
    for (int i = 0; i < 2 && markdown_filter_holds_text(u) && !markdown_filter_is_skipping(u); i++)
        TRY(markdown_filter_add(u, '\n', (origin){ 0 }, out));
    return UTTER_OK;
}

bool markdown_filter_holds_text(const markdown_filter *u)
{
    const character *waiting = (const character *)u->waiting.data;
    for (size_t i = 0; i < u->waiting.size / sizeof *waiting; i++)
        if (waiting[i].c != DROPPED && !unicode_among(waiting[i].c, U" *_")) return true;
    return false;
}

void markdown_filter_free(markdown_filter *u)
{
    buffer_free(&u->waiting);
    annotations_free(&u->annotations);
}

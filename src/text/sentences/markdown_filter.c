#include "text/sentences/markdown_filter.h"

#include <string.h>

#include "text/punctuation.h"

enum { LONGEST_MARK = 200, LONGEST_TARGET = 600, DROPPED = -1 };

typedef struct {
    UChar32 c; /* DROPPED once it is known to be a mark */
    span source;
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
    return i < v->length ? v->at[i].c : '\n';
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
        v->at[i].c = DROPPED;
}

/* ---- The start of a line --------------------------------------------------------------------- */

typedef struct {
    enum { PLAIN, BLANK, HEADING, BULLET, NUMBERED, ROW, RULER, FENCE } kind;
    size_t marks; /* characters to drop */
    size_t stop;  /* the index of a number's own */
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

static opening open_bullet(view *v, size_t at)
{
    if (!is_blank(peek(v, at + 1)) || peek(v, skip(v, at, U"-*+ \t")) == '\n')
        return (opening){ PLAIN, .marks = at }; /* emphasis, or a rule */
    const size_t box = skip(v, at + 1, U" \t");
    const bool is_task =
        peek(v, box) == '[' && unicode_among(peek(v, box + 1), U" xX") && peek(v, box + 2) == ']';
    return (opening){ BULLET, .marks = is_task ? box + 3 : box };
}

/* At most the name of a language follows one, so no words are lost with its line. */
static bool is_fence(view *v, size_t at)
{
    const size_t name = skip(v, skip(v, at, U"`~"), U" ");
    return peek(v, skip(v, skip(v, name, U"abcdefghijklmnopqrstuvwxyz0123456789+#-"), U" \t")) ==
           '\n';
}

static opening open_line(const markdown_filter *u, view *v)
{
    size_t at = skip(v, 0, U" \t");
    while (at < LONGEST_MARK && peek(v, at) == '>' && !u_isdigit(peek(v, at + 1)))
        at = skip(v, at + 1, U" \t");
    const UChar32 c = peek(v, at);
    if ((c == '`' || c == '~') && peek(v, at + 1) == c && peek(v, at + 2) == c && is_fence(v, at))
        return (opening){ FENCE, .marks = at };
    if (c == '\n') return (opening){ BLANK, .marks = at };
    if (u->in_fence) return (opening){ PLAIN, .marks = 0 };
    if (c == '#' && is_blank(peek(v, skip(v, at, U"#"))))
        return (opening){ HEADING, .marks = skip(v, at, U"#") };
    if (c == '|')
        return (opening){ peek(v, skip(v, at, U"|-: \t")) == '\n' ? RULER : ROW, .marks = at + 1 };
    if (unicode_among(c, U"-*+•◦▪‣")) return open_bullet(v, at);
    return c >= '0' && c <= '9' ? open_number(u, v, at) : (opening){ PLAIN, .marks = at };
}

static utter_status end_block(markdown_filter *u, cutter *out, text_gap gap)
{
    if (u->block != BLOCK_PROSE || u->in_fence) TRY(cutter_punctuate(out, '.'));
    u->block = BLOCK_PROSE;
    return cutter_break(out, gap);
}

static utter_status start_line(markdown_filter *u, view *v, opening o, cutter *out)
{
    drop(v, 0, o.marks);
    u->in_line = true;
    if (o.kind == PLAIN) return UTTER_OK;
    const bool is_apart = o.kind == BLANK || o.kind == HEADING || o.kind == FENCE;
    TRY(end_block(u, out, is_apart ? GAP_PARAGRAPH : GAP_SENTENCE));
    u->in_fence ^= o.kind == FENCE;
    u->skips_line = o.kind == FENCE || o.kind == RULER || o.kind == BLANK;
    if (o.kind == HEADING) u->block = BLOCK_HEADING;
    if (o.kind == BULLET || o.kind == NUMBERED) u->block = BLOCK_ITEM;
    if (o.kind == ROW) u->block = BLOCK_ROW;
    if (o.kind == NUMBERED) v->at[o.stop].c = ':'; /* A stop would make a sentence of the number. */
    return UTTER_OK;
}

static utter_status end_line(markdown_filter *u, span source, cutter *out)
{
    const bool was_skipped = u->skips_line;
    u->may_list = was_skipped || u->block != BLOCK_PROSE || unicode_among(u->previous, U":.!?");
    u->in_line = u->skips_line = u->in_phonemes = false;
    u->previous = '\n';
    if (was_skipped) return UTTER_OK;
    if (u->block == BLOCK_HEADING) return end_block(u, out, GAP_PARAGRAPH);
    if (u->block == BLOCK_ROW || u->in_fence) return end_block(u, out, GAP_SENTENCE);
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

/* "[label](target)", which "[S1](laughs)" and "a[0](x)" are not. */
static void drop_link(const markdown_filter *u, view *v, size_t open)
{
    if ((u_isalnum(u->previous) && open == 0) ||
        (peek(v, open + 1) == 'S' && u_isdigit(peek(v, open + 2)) && peek(v, open + 3) == ']'))
        return;
    const size_t close = find(v, open + 1, LONGEST_MARK, '[', ']');
    if (!close || peek(v, close + 1) != '(') return;
    const size_t end = find(v, close + 2, LONGEST_TARGET, '(', ')');
    if (!end) return;
    drop(v, 0, open + 1);
    drop(v, close, end + 1);
}

/* Not the signs in "2 * 3", "2*3" and "snake_case", nor a rule. */
static void drop_emphasis(const markdown_filter *u, view *v)
{
    const UChar32 c = v->at->c;
    const size_t run = skip(v, 0, (const uint_least32_t[]){ c, 0 });
    const UChar32 before = u->previous, after = peek(v, run);
    const bool stands_alone = before <= ' ' && after <= ' ' && after != DROPPED;
    const bool is_inside =
        c == '_' ? u_isalnum(before) && u_isalnum(after) : u_isdigit(before) && u_isdigit(after);
    if (!v->ran_out && !stands_alone && !is_inside && before != c && (c != '~' || run > 1))
        drop(v, 0, run);
}

static void drop_marks(const markdown_filter *u, view *v)
{
    const UChar32 c = v->at->c;
    if (c == '[' && peek(v, 1) != '[' && u->previous != '[') drop_link(u, v, 0);
    if (c == '!' && u->previous <= ' ' && peek(v, 1) == '[') drop_link(u, v, 1);
    if (c == '*' || c == '_' || c == '~') drop_emphasis(u, v);
    if (c == '`' || (c == '\\' && unicode_among(peek(v, 1), U"*_`#[]()|.!-"))) drop(v, 0, 1);
    if (c == '#' && u->block == BLOCK_HEADING && u->previous == ' ') {
        const size_t end = skip(v, 0, U"# ");
        if (peek(v, end) == '\n' && !v->ran_out) drop(v, 0, end);
    }
}

static utter_status pass_on(markdown_filter *u, view *v, cutter *out)
{
    const character first = *v->at;
    if (first.c == '\n') return end_line(u, first.source, out);
    if (first.c == DROPPED || u->skips_line) return UTTER_OK;
    if (first.c == u->previous && unicode_among(first.c, U"[]")) u->in_phonemes = first.c == '[';
    u->previous = first.c;
    if (first.c != '|' || u->block != BLOCK_ROW)
        return cutter_add(out, first.c, (origin){ .source = first.source });
    if (peek(v, skip(v, 0, U"| \t")) != '\n') TRY(cutter_punctuate(out, ','));
    return cutter_add(out, ' ', (origin){ .source = first.source });
}

/* Sets v->ran_out if the first character must wait. */
static utter_status decide(markdown_filter *u, view *v, cutter *out)
{
    if (!u->in_line) {
        const opening o = open_line(u, v);
        if (v->ran_out) return UTTER_OK;
        TRY(start_line(u, v, o, out));
    }
    if (!u->in_fence && !u->in_phonemes && !u->skips_line) drop_marks(u, v);
    if (v->at->c == '|' && u->block == BLOCK_ROW) skip(v, 0, U"| \t");
    return v->ran_out ? UTTER_OK : pass_on(u, v, out);
}

utter_status markdown_filter_add(markdown_filter *u, UChar32 c, span source, cutter *out)
{
    TRY(buffer_append(&u->waiting, &(character){ c, source }, sizeof(character)));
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
        TRY(markdown_filter_add(u, '\n', (span){ 0 }, out));
    return UTTER_OK;
}

void markdown_filter_free(markdown_filter *u)
{
    buffer_free(&u->waiting);
}

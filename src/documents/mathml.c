#include "documents/mathml.h"

#include <string.h>

enum { DEEPEST_ELEMENT = 64, LONGEST_TOKEN = 1000 };

/* In a template, "#1" is the first child element and "#*" is every child. */
static const char *const TEMPLATES[][2] = {
    { "mfrac", "\\frac{#1}{#2}" },
    { "msqrt", "\\sqrt{#*}" },
    { "mroot", "\\sqrt[#2]{#1}" },
    { "msup mover", "#1^{#2}" },
    { "msub munder", "#1_{#2}" },
    { "msubsup munderover", "#1_{#2}^{#3}" },
    { "mtable", "\\begin{aligned}#*\\end{aligned}" },
    { "mtr mlabeledtr", "#*\\\\ " },
    { "mtd", "#*&" },
    { "semantics maction", "#1" },
    { "mspace mphantom annotation annotation-xml", " " },
};

/* Signs over a letter, as in <mover><mi>x</mi><mo>¯</mo></mover>. */
static const char *const ACCENTS[][2] = {
    { "¯ ‾ _ ― \u0304 \u0305", "\\bar{#1}" },
    { "^ ˆ \u0302", "\\hat{#1}" },
    { "~ ˜ \u0303", "\\tilde{#1}" },
    { "→ \u20D7", "\\vec{#1}" },
    { ". ˙ \u0307", "\\dot{#1}" },
    { "¨ \u0308", "\\ddot{#1}" },
    { "⏞ ⏟ ︷ ︸", "#1" },
};

static utter_status append_element(const xmlNode *e, int depth, buffer *tex);

/* HTML's parser keeps a prefix, such as "m:", as part of the name. */
static bool is_named(const xmlNode *e, const char *names)
{
    const char *name = e && e->type == XML_ELEMENT_NODE ? (const char *)e->name : NULL;
    return name && has_word(names, strchr(name, ':') ? strchr(name, ':') + 1 : name);
}

/* Counts from 1. NULL if there are too few. */
static const xmlNode *nth_child(const xmlNode *parent, int n)
{
    const xmlNode *child = parent->children;
    while (child && (child->type != XML_ELEMENT_NODE || --n > 0))
        child = child->next;
    return child;
}

static utter_status append_token(const xmlNode *e, buffer *tex)
{
    buffer text = { 0 };
    utter_status status = append_words(e, LONGEST_TOKEN, &text);
    const char *token = buffer_text(&text);
    const bool is_prose = is_named(e, "mtext ms") && !strpbrk(token, "{}");
    const char *before = is_prose ? "\\text{" : has_word("{ } & % # $", token) ? "\\" : "";
    if (status == UTTER_OK)
        status = buffer_printf(tex, "%s%s%s", before, token, is_prose ? "}" : " ");
    buffer_free(&text);
    return status;
}

static utter_status append_children(const xmlNode *e, const char *between, int depth, buffer *tex)
{
    const xmlNode *first = nth_child(e, 1);
    for (const xmlNode *child = e->children; child; child = child->next) {
        if (child->type != XML_ELEMENT_NODE) continue;
        if (child != first) TRY(buffer_printf(tex, "%s", between));
        TRY(append_element(child, depth + 1, tex));
    }
    return UTTER_OK;
}

static const char *template_of(const xmlNode *e)
{
    const char *thickness = attribute(e, "linethickness");
    if (is_named(e, "mfrac") && has_word("0 0pt 0px 0em", thickness ? thickness : "1"))
        return "\\binom{#1}{#2}";
    const xmlNode *sign = is_named(e, "mover") ? nth_child(e, 2) : NULL;
    for (size_t i = 0; sign && sign->children && i < COUNT_OF(ACCENTS); i++)
        if (has_word(ACCENTS[i][0], text_of(sign->children))) return ACCENTS[i][1];
    const xmlNode *before = is_named(e, "mtable") ? xmlPreviousElementSibling((xmlNode *)e) : NULL;
    if (is_named(e, "mtable") && (is_named(before, "mo") || is_named(e->parent, "mfenced")))
        return "\\begin{matrix}#*\\end{matrix}";
    for (size_t i = 0; i < COUNT_OF(TEMPLATES); i++)
        if (is_named(e, TEMPLATES[i][0])) return TEMPLATES[i][1];
    return "#*";
}

static utter_status append_fenced(const xmlNode *e, int depth, buffer *tex)
{
    const char *open = attribute(e, "open"), *close = attribute(e, "close");
    TRY(buffer_printf(tex, "%s%s", open && *open == '{' ? "\\" : "", open ? open : "("));
    TRY(append_children(e, ", ", depth, tex));
    return buffer_printf(tex, "%s%s", close && *close == '}' ? "\\" : "", close ? close : ")");
}

static utter_status append_element(const xmlNode *e, int depth, buffer *tex)
{
    if (!e) return UTTER_OK;
    const bool is_token = !nth_child(e, 1) && !is_named(e, "annotation annotation-xml");
    if (is_token || depth > DEEPEST_ELEMENT) return append_token(e, tex);
    if (is_named(e, "mfenced")) return append_fenced(e, depth, tex);
    for (const char *p = template_of(e); *p; p++) {
        if (*p != '#')
            TRY(buffer_append(tex, p, 1));
        else if (*++p == '*')
            TRY(append_children(e, "", depth, tex));
        else
            TRY(append_element(nth_child(e, *p - '0'), depth + 1, tex));
    }
    return UTTER_OK;
}

/* An alttext is TeX, or else words that a publisher wrote for the ear, which are better than ours.
 */
static bool is_spoken_form(const char *alttext)
{
    size_t long_words = 0;
    for (const char *p = alttext; *p; p += *p != '\0') {
        const size_t size = strspn(p, "abcdefghijklmnopqrstuvwxyz");
        long_words += size > 3;
        p += size;
    }
    return long_words && strchr(alttext, ' ') && !strpbrk(alttext, "\\^_{");
}

static utter_status add_formula(walk *w, const xmlNode *math, buffer *tex)
{
    const char *alttext = attribute(math, "alttext");
    const bool is_prose = alttext && is_spoken_form(alttext);
    if (!is_prose) TRY(append_element(math, 0, tex));
    if (alttext && !buffer_text(tex)[strspn(buffer_text(tex), " ")])
        TRY(buffer_printf(tex, "%s", alttext));
    while (string_ends_with(buffer_text(tex), " "))
        buffer_set_size(tex, tex->size - 1);

    const size_t start = w->offset + w->at;
    TRY(walk_past(w, math));
    const annotation *outer = w->out->annotation;
    if (!outer && !is_prose) w->out->annotation = &TEX_ANNOTATION;
    TRY(script_add_text(w->out, (byte_string){ buffer_text(tex), tex->size },
                        (span){ start, w->offset + w->at }));
    w->out->annotation = outer;
    return UTTER_OK;
}

utter_status mathml_read(walk *w, const xmlNode *math)
{
    buffer tex = { 0 };
    const utter_status status = add_formula(w, math, &tex);
    buffer_free(&tex);
    return status;
}

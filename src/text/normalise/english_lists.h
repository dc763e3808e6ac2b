/* The words that the rules of english.c know. rules.h describes the form. */
#ifndef UTTER_NORMALISE_ENGLISH_LISTS_H
#define UTTER_NORMALISE_ENGLISH_LISTS_H

#include "text/normalise/dialect.h"

/* clang-format off */
static const word_list ENGLISH_LISTS[] = {
    /* ---- For number_words.c ---- */
    { "sign", false,
      "|decimal=point|.=dot|/=slash|\\=backslash|@=at|-=dash|_=underscore|:=colon|+=plus|#=hash"
      "|&=ampersand|?=question mark|%=percent|~=tilde|*=star|$=dollar|!=exclamation mark|,=comma"
      "|;=semicolon|==equals|<=less than|>=greater than|^=caret|bar=bar|`=backtick|'=apostrophe"
      "|\"=quote|(=open paren|)=close paren|[=open bracket|]=close bracket|{=open brace|}=close brace" },
    { "denominator", false, "|2=half,halves|4=quarter|100=hundredth|1000=thousandth" },
    { "nought", false, "|0=oh" },
    { "nth_letter", false, "|i=eyeth|j=jayth|k|K=kayth|l=elth|m|M=emth|n|N=enth|p=peeth|r=arth|t=teeth" },
    { "spelled", false,
      "|www=W W W|io=I O|ai=A I|uk=U K|us=U S|eu=E U|ca=C A|de=D E|au=A U|edu=E D U|ac=A C"
      "|api=A P I|py=P Y|usr=user|etc=E T C|ini=I N I|exe=E X E|so=S O" },

    /* ---- Context ---- */
    /* Words that cannot be the noun which an amount describes. */
    { "no_noun", false,
      "|a|an|the|per|and|or|but|nor|of|to|in|into|for|from|at|on|by|with|without|within|over|under"
      "|above|below|between|before|after|until|since|through|than|as|if|so|that|which|when|while"
      "|is|are|was|were|be|has|have|had|will|would|can|could|may|should|must|it|he|she|we|they|you"
      "|each|ago|later|earlier|away|apart|left|more|less|long|tall|wide|high|deep|thick|up|down"
      "|off|out|back|now|then|today|tomorrow|only|x" },
    { "determiner", false,
      "|a|an|the|this|that|each|every|my|your|his|her|its|our|their|one|two|three|four|new|large|small" },
    { "other", true, /* words that start rules of their own */
      "|ith|jth|kth|mth|sqrt|v|al|i|ii|iii|iv|vi|vii|viii|ix|x|xi|xii|xiii|xiv|xv|xvi|xvii|xviii|xix|xx" },

    /* ---- Dates and times ---- */
    { "verb_or_month", false, "|may|march|mar|august" },
    { "before_date", false,
      "|on|by|until|till|from|since|for|before|after|due|dated|of|through|between|is|starting" },
    { "takes_on", false, "|based|depend|depends|rely|relies|agree|agreed|settle|settled|spent" },
    { "scheduled", false,
      "|ship|ships|arrive|arrives|arriving|delivered|delivery|due|scheduled|booked|planned|pay|reply"
      "|submit|RSVP|deadline|date|birthday|appointment" },
    { "month", true,
      "|January|Jan=January|February|Feb=February|March|Mar=March|April|Apr=April|May=May"
      "|June|Jun=June|July|Jul=July|August|Aug=August|September|Sept|Sep=September"
      "|October|Oct=October|November|Nov=November|December|Dec=December" },
    { "nth_month", false,
      "|1|01=January|2|02=February|3|03=March|4|04=April|5|05=May|6|06=June|7|07=July|8|08=August"
      "|9|09=September|10=October|11=November|12=December" },
    { "weekday", true,
      "|Mon=Monday|Tues|Tue=Tuesday|Wed=Wednesday|Thurs|Thur|Thu=Thursday|Fri=Friday|Sat=Saturday"
      "|Sun=Sunday" },
    { "meridiem", false, "|a|A=AM|p|P=PM" },
    { "before_year", false,
      "|in|since|until|till|during|circa|year|by|before|after|early|late|summer|winter|spring"
      "|autumn|copyright|©|AD|A.D.|c.|ca." },
    { "before_decade", false, "|the|his|her|their|my|your|our|early|late|mid|high|low|and|or|upper|lower" },
    { "before_plural", false,
      "|two|three|four|five|six|seven|eight|nine|ten|all|both|many|several|some|few|no|pocket"
      "|pair of|under|over|straight|perfect|rolled|Boeing" },
    { "before_seconds", false, "|after|in|for|every|within|wait|waited|last|next|about|than" },
    { "duration_cue", false,
      "|timer|timeout|countdown|stopwatch|elapsed|remaining|left|duration|runtime|uptime|ETA|ago"
      "|wait|delay|interval|latency|takes|took|lasts|lasted|finished|time|bake|cook|simmer|boil"
      "|retry|sleep|pause|marathon|prep|video|recording|podcast|audiobook" },
    { "after_time", false,
      "|in the morning|in the afternoon|in the evening|at night|this morning|this afternoon"
      "|this evening|o'clock|tonight|sharp|train|bus|ferry" },
    { "zone", false, "|GMT|UTC|BST|CET|CEST|EST|EDT|CST|CDT|PST|PDT|local time" },
    { "timed", false,
      "|leave|leaves|depart|departs|arrive|arrives|arrived|starts|begins|meet|meeting|wake|woke"
      "|alarm|train|bus|breakfast|lunch|dinner|appointment|kick-off|open|opens|shuts|start|begin|ends"
      "|flight|ferry|supper|tea|home|bed" },
    /* Nouns that agree with a number; see rules.h. */
    { "noun", false,
      "|day=day|hour=hour|minute=minute|second=second|degree=degree|pound=pound|shilling=shilling"
      "|penny=penny,pence" },
    { "round_plural", false, "|10=tens|100=hundreds|1000|1,000=thousands|10000=tens of thousands" },

    /* ---- Chapter and verse ---- */
    { "scripture", false,
      "|Genesis|Gen|Exodus|Exod|Ex|Leviticus|Lev|Numbers|Num|Deuteronomy|Deut|Joshua|Judges|Ruth|Ezra"
      "|Nehemiah|Esther|Job|Psalms|Psalm|Ps|Proverbs|Prov|Ecclesiastes|Eccl|Isaiah|Isa|Jeremiah|Jer"
      "|Lamentations|Ezekiel|Ezek|Daniel|Hosea|Joel|Amos|Jonah|Micah|Nahum|Habakkuk|Zephaniah|Haggai"
      "|Zechariah|Malachi|Matthew|Matt|Mark|Luke|Acts|Romans|Rom|Galatians|Gal|Ephesians|Eph"
      "|Philippians|Phil|Colossians|Titus|Hebrews|Heb|James|Jude|Revelation|Rev|Surah|Sura|Quran|Gita" },
    { "numbered_scripture", false,
      "|Samuel|Sam|Kings|Chronicles|Chron|Corinthians|Cor|Thessalonians|Thess|Timothy|Tim|Peter|Pet|John" },
    { "book_name", false,
      "|Gen=Genesis|Exod|Ex=Exodus|Lev=Leviticus|Num=Numbers|Deut=Deuteronomy|Ps=Psalm|Prov=Proverbs"
      "|Eccl=Ecclesiastes|Isa=Isaiah|Jer=Jeremiah|Ezek=Ezekiel|Matt=Matthew|Rom=Romans|Gal=Galatians"
      "|Eph=Ephesians|Phil=Philippians|Heb=Hebrews|Rev=Revelation|Sam=Samuel|Chron=Chronicles"
      "|Cor=Corinthians|Thess=Thessalonians|Tim=Timothy|Pet=Peter" },
    { "nth_book", false, "|1|I=First|2|II=Second|3|III=Third" },

    /* ---- Amounts ---- */
    { "currency", false,
      "|US$|$USD|$US|USD=US dollar|AU$|A$|$AUD|$AU|$A|AUD=Australian dollar"
      "|CA$|C$|$C|CAD=Canadian dollar"
      "|NZ$|$NZ|NZD=New Zealand dollar|HK$|$HK|HKD=Hong Kong dollar|R$|BRL=real,reais"
      "|$=dollar|£|GBP=pound"
      "|€|EUR=euro|¥|JPY=yen,yen|₹|INR|Rs.|Rs=rupee|₩|KRW=won,won|₽|RUB=ruble"
      "|CHF=Swiss franc|CNY|RMB=yuan,yuan|₪=shekel|₺=lira,lira|₿|BTC=bitcoin" },
    { "currency_name", false, "|euro|dollar|pound|naira|rand|baht|ringgit|rupiah|kronor|kroner|reais" },
    { "before_price", false,
      "|record|hostile|new|further|extra|huge|hefty" },
    { "priced", false,
      "|deal|bid|contract|loan|takeover|merger|buyout|acquisition|settlement|lawsuit|budget|fee|prize"
      "|bill|debt|payout|payoff|transfer|investment|gift card|voucher" },
    /* Words after a price that it does not describe, beside those of "no_noun". */
    { "no_priced_noun", false,
      "|last|next|this|yesterday|every|spent|paid|lost|won|given|taken|made|set|worth|plus|minus|due"
      "|I|my|its|their|his|her|does|did|goes|buys|covers|includes|cheaper|higher|lower|short|dollars"
      "|went|came|fell|rose|grew|ran|got|gave|took|kept|bought|brought|sent|sat|lay|felt|meant|became"
      "|comes|gets|gives|makes|takes|pays|helps|means|seems|stays|remains|belongs|might|still|just" },
    { "coin", false,
      "|US$|$US|USD|AU$|A$|$A|AUD|CA$|C$|CAD|NZ$|NZD|HK$|HKD|$|€|EUR=cent|£|GBP=penny,pence" },
    { "scale", false,
      "|thousand|k|K=thousand|million|Million|mln|mn|MM|m|M=million"
      "|billion|Billion|bln|bn|b|B=billion|trillion|Trillion|tn|T=trillion|lakh=lakh|crore=crore" },
    { "unit", true,
      "|%=percent,percent|‰=per mille,per mille|¢|cts=cent|°C|° C|°c|ºC|º C|˚C|℃=degree Celsius,degrees Celsius"
      "|°F|° F|°f|ºF|º F|˚F|℉=degree Fahrenheit,degrees Fahrenheit|°N=degree north,degrees north"
      "|°S=degree south,degrees south|°E=degree east,degrees east|°W=degree west,degrees west"
      "|°|º|˚|deg=degree|km|kms=kilometer|cm=centimeter|mm=millimeter|µm|μm=micrometer|nm=nanometer"
      "|m=meter|mi=mile|yd|yds=yard|ft=foot,feet|ha=hectare|kg|kgs=kilogram|mg=milligram"
      "|µg|μg|mcg=microgram|g|gm|gms=gram|lb|lbs=pound|fl oz|fl. oz=fluid ounce|oz=ounce"
      "|ml|mL=milliliter"
      "|dl|dL=deciliter|L|l=liter|gal=gallon|qt=quart|cl|cL=centiliter"
      "|tsp|Tsp|tsps=teaspoon|tbsp|Tbsp|TBSP|tbsps|Tbs|tbs=tablespoon|Kg|KG=kilogram|Km=kilometer"
      "|cc=cubic centimeter|ns=nanosecond|µs|μs=microsecond|ms|msec=millisecond|s|sec|secs=second"
      "|min|mins=minute|h|hr|hrs=hour|wk|wks=week|yr|yrs=year|mph=mile per hour,miles per hour"
      "|kph|kmh=kilometer per hour,kilometers per hour|mpg=mile per gallon,miles per gallon"
      "|rpm=revolution per minute,revolutions per minute|bpm=beat per minute,beats per minute"
      "|fps=frame per second,frames per second|Hz=hertz,hertz|kHz|KHz=kilohertz,kilohertz"
      "|MHz=megahertz,megahertz|GHz=gigahertz,gigahertz|kB|KB|kb=kilobyte|MB=megabyte|GB=gigabyte"
      "|TB=terabyte|PB=petabyte|KiB=kibibyte|MiB=mebibyte|GiB=gibibyte|TiB=tebibyte|kbit=kilobit"
      "|Mbit|Mb=megabit|Gbit|Gb=gigabit|kbps|Kbps=kilobit per second,kilobits per second"
      "|Mbps|mbps=megabit per second,megabits per second|Gbps|gbps=gigabit per second,gigabits per second"
      "|px=pixel|kWh=kilowatt hour|MWh=megawatt hour|GWh=gigawatt hour|TWh=terawatt hour"
      "|Wh=watt hour|mAh=milliamp hour|mW=milliwatt|kW=kilowatt|MW=megawatt|GW=gigawatt|W=watt"
      "|mV=millivolt|kV=kilovolt|V=volt|mA=milliamp|kΩ=kiloohm|Ω=ohm|dB=decibel|kJ=kilojoule"
      "|kcal=kilocalorie|cal=calorie|hp=horsepower,horsepower|kPa=kilopascal|hPa=hectopascal"
      "|MPa=megapascal|psi=pound per square inch,pounds per square inch|mmol=millimole|mol=mole"
      "|mmHg=millimeter of mercury,millimeters of mercury|ppm=part per million,parts per million"
      "|pct=percent,percent|pts=point|bps=basis point|dpi=dot per inch,dots per inch"
      "|lx=lux,lux|lm=lumen|Pa=pascal|mbar=millibar|inHg=inch of mercury,inches of mercury|kN=kilonewton"
      "|Nm=newton meter|MJ=megajoule|eV=electron volt|Ah=amp hour|kVA=kilovolt amp|µA|μA=microamp"
      "|MΩ=megaohm|µF|μF=microfarad|nF=nanofarad|pF=picofarad|µl|μl|µL|μL=microliter|ng=nanogram"
      "|dBm=decibel milliwatt|ppb=part per billion,parts per billion|kts|kn=knot|sqft=square foot,square feet"
      "|mSv=millisievert|µSv|μSv=microsievert|Gy=gray|Bq=becquerel|kBq=kilobecquerel|atm=atmosphere"
      "|pkg|pkgs=package|doz=dozen,dozen|kmph=kilometer per hour,kilometers per hour|MeV=mega electron volt"
      "|sqm=square meter|bbl=barrel|bpd=barrel per day,barrels per day|wpm=word per minute,words per minute" },
    { "measure", false,
      "|cup|teaspoon|tablespoon|pound|ounce|inch|mile|pint|quart|gallon|hour|acre|stick" },
    { "packed", false, "|g|kg|ml|cl|L|l|oz|lb|mg|ounce|cents|GB|TB|minutes|min" },
    { "container", false,
      "|bottle|can|tin|jar|bag|pack|packet|box|carton|tub|tank|pot|pan|dish|tablet|dose|bulb|battery"
      "|cable|drive|card|race|run|walk|final|sprint|relay|limit|charger|supply|piece|plant" },
    { "after_size", false, "|long|tall|wide|high|deep|thick|across|apart|in diameter|in length|by" },
    { "after_length", false,
      "|long|tall|wide|high|deep|thick|across|apart|away|above|below|ahead|behind|from|north|south"
      "|east|west|race|final|sprint|relay|hurdles|freestyle|dash|title|champion|pool|cable|rope" },
    { "length_cue", false,
      "|height|length|width|depth|distance|altitude|elevation|radius|diameter|range|tall|long|wide"
      "|deep|run|runs|ran|walk|walked|swim|swam|climb|climbed|jump|jumped|leap|throw|throws|threw|clear|cleared"
      "|race|sprint|Olympic|champion|medal|gold|silver|bronze|indoor|record|turn|ft|feet|km|cm" },
    { "race_cue", false,
      "|runner|runners|hurdler|sprinter|races|heats|stage|finish|lap|athlete|title|champion" },
    { "race", false, "|60|100|200|300|400|800|1000|1,000|1500|1,500|3000|3,000|5000|5,000|10,000" },
    { "heat_cue", false,
      "|oven|preheat|bake|roast|heat|temperature|temp|thermostat|fever|degrees|highs|lows|cool|warm"
      "|hot|cold|outside|fridge|freezer|boils|freezes|minus" },
    { "thermometer", false, "|C=Celsius|F=Fahrenheit" },
    { "current_cue", false, "|current|fuse|breaker|draws|charger|circuit|socket|volts|V|supply" },
    { "price_cue", false,
      "|cost|costs|price|paid|pay|charge|charged|worth|sum|fare|wages|a week|a pound|a yard|each"
      "|share|shares|dividend|per|closed|stock|trading" },
    { "score_cue", false,
      "|score|scores|scored|scoring|rated|rating|rate|stars|grade|marks|quiz|test|tests"
      "|exam|correct|passed|review|reviews" },
    { "paged", false, "|page|step|slide|part|question|episode|round|lap|level|attempt|day|track|epoch" },
    { "power", true, "|²|2|sq=square|³|3|cu=cubic" },
    { "period", false,
      "|second=second|minute=minute|hour|hr|h=hour|day|d=day|night=night|week|wk=week|month|mo=month"
      "|year|yr=year|person=person|user=user|share=share|barrel=barrel|ton=ton|gallon|gal=gallon"
      "|lb=pound|kg=kilogram|oz=ounce|kWh=kilowatt hour|GB=gigabyte" },
    /* The second form follows a whole number. */
    { "vulgar", false,
      "|½=one half,a half|⅓=one third,a third|⅔=two thirds,two thirds|¼=one quarter,a quarter"
      "|¾=three quarters,three quarters|⅕=one fifth,a fifth|⅙=one sixth,a sixth"
      "|⅛=one eighth,an eighth|⅜=three eighths,three eighths|⅝=five eighths,five eighths"
      "|⅞=seven eighths,seven eighths|⅖=two fifths,two fifths|⅗=three fifths,three fifths"
      "|⅘=four fifths,four fifths|⅚=five sixths,five sixths|⅐=one seventh,a seventh"
      "|⅑=one ninth,a ninth|⅒=one tenth,a tenth" },
    { "counted", false,
      "|people|men|women|children|feet|miles|meters|metres|yards|acres|pounds|dollars|euros|tons"
      "|tonnes|years|days|hours|minutes|seconds|times|words|pages|lines|bytes|bits|pixels"
      "|characters|users|students|soldiers|troops|workers|employees|votes|points|units|items|copies|calories"
      "|samples|tokens|rows|files|homes|jobs|degrees"
      "|downloads|views|followers|subscribers|customers|visitors|viewers|readers|members|players|fans"
      "|passengers|residents|inhabitants|souls|households|shares|barrels|cars|vehicles|parameters"
      "|images|records|steps|stars|likes|yen|yuan|rupees|roubles|pesos|francs|tourists|staff|ounces" },

    /* ---- Numbers that name things ---- */
    { "numbered", false,
      "|chapter|part|book|volume|vol.|act|scene|section|article|title|canto|psalm|appendix|annex"
      "|table|figure|plate|episode|season|phase|stage|type|class|grade|level|tier|division|schedule"
      "|round|war|bowl|mark|letter|stave|lesson|ch.|chap.|pt.|art.|sec.|fig.|sonnet" },
    { "heading", false,
      "|The|An|In|Of|On|Introduction|Background|Methods|Results|Discussion|Conclusion|Conclusions"
      "|Summary|References|Appendix|Prologue|Epilogue|Spring|Summer|Autumn|Winter|Morning|Evening|Night"
      "|Home|At|How|What|Why|My" },
    { "captioned", false,
      "|listing|figure|fig.|table|example|exercise|equation|problem|theorem|exhibit" },
    { "picture_lines", false, "|360|480|720|1080|1440|2160" },
    { "after_iv", false, "|drip|fluids|line|bag|pole|therapy|infusion|access|antibiotics" },
    { "regnal_name", false,
      "|Albert|Alexander|Alfonso|Amenhotep|Anne|Benedict|Boniface|Carlos|Catherine|Charles|Christian"
      "|Clement|Constantine|Darius|David|Edward|Elizabeth|Felipe|Ferdinand|Francis|Frederick|George"
      "|Gregory|Gustav|Harald|Harold|Henri|Henry|Innocent|Isabella|Ivan|James|John|Joseph|Julius"
      "|Leo|Leopold|Louis|Ludwig|Malcolm|Margrethe|Martin|Mary|Mehmed|Michael|Napoleon|Nicholas|Otto"
      "|Paul|Pedro|Peter|Philip|Pius|Ptolemy|Ramesses|Ramses|Richard|Robert|Sixtus|Thomas|Thutmose|Urban"
      "|Victor|Wilhelm|William" },
    { "ruler", false,
      "|King|Queen|Pope|Emperor|Empress|Tsar|Czar|Prince|Sultan|Kaiser|Pharaoh|Duke" },
    { "labelled", false,
      "|room|route|flight|highway|interstate|suite|apartment|apt.|boeing|error|iso|rfc" },
    { "lettered", false,
      "|gate|seat|platform|row|flat|unit|figure|fig|table|section|exhibit|form|item|class|grade|exit"
      "|junction|terminal|bus|line|channel|phase|stage|floor|block|building|ward|track|question"
      "|problem|exercise|chapter|article|rule|model|type|group|bay|lot|pier|locker|Pixel|Galaxy" },
    { "dialled", false,
      "|call|called|dial|dialed|dialled|ring|phone|telephone|tel|fax|mobile|text|pin|code|passcode"
      "|password|otp|zip|postcode|extension|ext.|isbn|cvv|combination|enter|passkey" },
    { "serial", false,
      "|order|ticket|invoice|account|reference|ref|tracking|confirmation|booking|serial|case|id"
      "|policy|member|customer|bug|issue|patent|number" },
    { "has_digits", false, "|card|account|number|phone|digits|Visa|Mastercard|Amex|plate|ID" },
    { "array", false,
      "|arr|array|argv|args|list|lst|buf|buffer|data|items|nums|values|vec|row|dp|xs|str|shape|result" },
    { "versioned", false,
      "|version|release|section|chapter|figure|fig.|table|python|ubuntu|linux|macos|ios|android"
      "|java|perl|ruby|go|rust|gcc|kernel|debian|node" },

    /* ---- Abbreviations ---- */
    { "bare_title", true,
      "|Mr|MR=Mister|Mrs|MRS=Missus|Ms=Miz|Mx=Mix|Dr=Doctor|Prof=Professor|St=Saint|Mt=Mount"
      "|Mme=Madame|Mlle=Mademoiselle|Messrs=Messieurs|Sgt=Sergeant|Capt=Captain|Lt=Lieutenant" },
    { "title", true,
      "|DR=Doctor|ST=Saint|PROF=Professor|Drs=Doctors|Rev=Reverend|Fr=Father|Hon=Honorable"
      "|Pres=President|Gov=Governor|Sen=Senator|Sens=Senators|Rep=Representative"
      "|Reps=Representatives|Gen=General|Col=Colonel|Maj=Major|Lieut=Lieutenant|Brig=Brigadier"
      "|Cpl=Corporal|Pvt=Private|Adm=Admiral|Cmdr=Commander|Supt=Superintendent|Insp=Inspector"
      "|Det=Detective|Atty=Attorney|Ft=Fort" },
    { "street", true,
      "|St=Street|Dr=Drive|Ave=Avenue|Rd=Road|Blvd=Boulevard|Ln=Lane|Ct=Court|Pl=Place|Sq=Square"
      "|Hwy=Highway|Pkwy=Parkway|Tpke=Turnpike|Expy=Expressway|Fwy=Freeway|Cir=Circle|Terr=Terrace" },
    { "street_word", false, "|Street|Avenue|Road|Drive|Lane|Boulevard|Way|Place|Court|Parkway" },
    { "road", true, "|Hwy=Highway|Rte|Rt=Route|Tpke=Turnpike|Fwy=Freeway|Pkwy=Parkway|Jct=Junction|Apt=Apartment" },
    { "state_name", false,
      "|Alabama|Alaska|Arizona|Arkansas|California|Colorado|Connecticut|Delaware|Florida|Georgia"
      "|Hawaii|Idaho|Illinois|Indiana|Iowa|Kansas|Kentucky|Louisiana|Maine|Maryland|Massachusetts"
      "|Michigan|Minnesota|Mississippi|Missouri|Montana|Nebraska|Nevada|New Hampshire|New Jersey"
      "|New Mexico|New York|North Carolina|North Dakota|Ohio|Oklahoma|Oregon|Pennsylvania"
      "|Rhode Island|South Carolina|South Dakota|Tennessee|Texas|Utah|Vermont|Virginia|Washington"
      "|West Virginia|Wisconsin|Wyoming" },
    { "compass", false, "|N=North|S=South|E=East|W=West" },
    { "state", true,
      "|Ala=Alabama|Ariz=Arizona|Ark=Arkansas|Calif=California|Colo=Colorado|Conn=Connecticut"
      "|Del=Delaware|Fla=Florida|Ga=Georgia|Ill=Illinois|Ind=Indiana|Kan=Kansas|Ky=Kentucky"
      "|La=Louisiana|Md=Maryland|Mass=Massachusetts|Mich=Michigan|Minn=Minnesota|Mo=Missouri"
      "|Mont=Montana|Neb=Nebraska|Nev=Nevada|Okla=Oklahoma|Ore=Oregon|Pa=Pennsylvania"
      "|Tenn=Tennessee|Tex=Texas|Vt=Vermont|Va=Virginia|Wash=Washington|Wis=Wisconsin"
      "|Wyo=Wyoming" },
    { "numbering", true,
      "|No|no|NO=number|Nos|nos=numbers|Fig=Figure|fig=figure|Figs=Figures|Vol=Volume|vol=volume"
      "|Ch|Chap=Chapter|ch|chap=chapter|Sec=Section|sec=section|Art=Article|Eq=Equation|eq=equation"
      "|Op=Opus|p=page|pp=pages|para=paragraph|c|ca=circa|b=born|d=died|Apt=Apartment|Ste=Suite"
      "|Rm=Room|Ext|ext=extension|Tel|tel=telephone|Est|est=established|ver=version"
      "|Ref=Reference|Pt=Part|Sc|sc=scene" },
    { "short", true,
      "|e.g|E.g=for example|i.e|I.e=that is|cf|Cf=compare|viz=namely|approx|Approx=approximately"
      "|Inc=Incorporated|Corp=Corporation|Co=Company|Bros=Brothers|Dept=Department|dept=department"
      "|Univ=University|Assn=Association|Govt|govt=government|Esq=Esquire|esp=especially"
      "|incl=including|excl=excluding|misc=miscellaneous|avg=average|resp=respectively"
      "|a.k.a=also known as|Ph.D=P H D|a.m=AM|p.m=PM" },
    { "bare_short", true,
      "|etc|&c=et cetera|vs|Vs=versus|Jr=Junior|Sr=Senior|Ltd=Limited|w/o=without|w/=with"
      "|c/o=care of|N/A|n/a=not applicable|I/O|i/o=I O|C++=C plus plus|C#=C sharp|F#=F sharp|WWII|WW2=World War two"
      "|WWI|WW1=World War one" },

    /* ---- Signs and addresses ---- */
    { "symbol", false,
      "|&=and|@=at|+=plus|−=minus|×=times|÷=divided by|±|+/-=plus or minus|≈=approximately"
      "|≠=is not equal to|≤=less than or equal to|≥=greater than or equal to|→|⇒=to|∞=infinity"
      "|√=the square root of|§§=sections|§=section|¶=paragraph|©=copyright|№=number|%=percent"
      "|°=degrees|∓=minus or plus|∛=the cube root of|∑=the sum of|∏=the product of|∫=the integral of"
      "|∬=the double integral of|∮=the contour integral of|∂=partial|∇=del|∈=in|∉=not in|∩=intersect"
      "|∪=union|⊂=is a subset of|⊆=is a subset of or equal to|⊃=is a superset of"
      "|⊇=is a superset of or equal to|∅=the empty set|∀=for all|∃=there exists|¬=not|∧=and|∨=or"
      "|≡=is equivalent to|≅=is congruent to|∝=is proportional to|≪=much less than"
      "|≫=much greater than|≃=approximately|⇔=if and only if|↦=maps to|∴=therefore|∠=angle"
      "|⊥=is perpendicular to|∥=is parallel to|∘=composed with|⊕=circled plus|⊗=tensor"
      "|⊙=circled dot|ℝ=R|ℕ=N|ℤ=Z|ℚ=Q|ℂ=C|ℓ=L|ℏ=H bar|ℵ=aleph|′=prime"
      "|∤=does not divide|≢=is not equivalent to|⊄|⊈=is not a subset of|∄=there is no"
      "|∜=the fourth root of|△=triangle|⩽=less than or equal to|⩾=greater than or equal to"
      "|≰=is not less than or equal to|≱=is not greater than or equal to|≮=is not less than"
      "|≯=is not greater than|⊊=is a proper subset of|⊋=is a proper superset of|∋=contains" },
    { "sign_noun", false,
      "|operator|operators|sign|signs|symbol|symbols|character|characters|metacharacter|syntax|notation"
      "|wildcard|key|button" },
    { "menu_cue", false, "|go to|open|choose|select|click|tap|navigate|menu|settings" },
    { "greek", false,
      "|α=alpha|β=beta|γ=gamma|δ=delta|ε|ϵ=epsilon|ζ=zeta|η=eta|θ|ϑ=theta|ι=iota|κ=kappa|λ=lambda|μ=mu"
      "|ν=nu|ξ=Xi|π=pi|ρ=rho|σ=sigma|τ=tau|υ=upsilon|φ|ϕ=phi|χ=chi|ψ=psi|ω=omega|Γ=Gamma|Δ=Delta"
      "|Θ=Theta|Λ=Lambda|Ξ=Xi|Π=Pi|Σ=Sigma|Φ=Phi|Ψ=Psi|Ω=Omega" },
    /* What a sign or a name is within a formula. The keys with a colon are those of tex.c. */
    { "operator", false,
      "|+=plus|-=minus|==equals|<=is less than|>=is greater than|≤=is less than or equal to"
      "|≥=is greater than or equal to|≈=is approximately|∼=is distributed as|*|·|⋅=times|/=over"
      "|!=factorial|'=prime|″=double prime|∣=given|⇒=implies|←=gets|…=and so on|∖=without|≔=is defined as"
      "|^=to the power of|^2=squared|^3=cubed|^T|^⊤=transpose|^*=star|^+=plus|^-=minus|^−=minus|^∘=degrees|^†=dagger|⊤=transpose|sub:=sub"
      "|∑=the sum|∏=the product|∫=the integral|∬=the double integral|∮=the contour integral"
      "|⋃=the union|⋂=the intersection|lim=the limit|from:=from|to:=to|over:=over|as:=as|of:=of"
      "|base:=base|choose:=choose|group:=the quantity|fraction:=the fraction|abs:=the absolute value of"
      "|norm:=the norm of|matrix:=the matrix|root:=root|and:=and"
      "|inverse:=inverse|divides:=divides|ratio:=to|such:=such that|goes:=goes to|arrow:=arrow"
      "|size:=the size of|closed:=the closed interval|half:=the half-open interval|open:=the open interval|sequence:=the sequence|circle:=circle"
      "|bracket:=bracket|at:=at|for:=for"
      "|restricted:=restricted to|evaluated:=evaluated|complement:=complement|point:=point"
      "|tilde:=tilde|liminf=the limit inferior|limsup=the limit superior"
      "|approaches:=approaches|superscript:=superscript|⌊=the floor of|⌈=the ceiling of|⦃=the set"
      "|ˆ=hat|¯=bar|˜=tilde|˙=dot|¨=double dot|⃗=vector|sin=sine|cos=cosine|tan=tangent|cot=cotangent"
      "|sec=secant|csc=cosecant|arcsin=arc sine|arccos=arc cosine|arctan=arc tangent"
      "|sinh=hyperbolic sine|cosh=hyperbolic cosine|tanh=hyperbolic tangent|ln=natural log"
      "|det=determinant|gcd=G C D|argmax=arg max|argmin=arg min" },
    /* For normaliser.c: what a formula leaves out after a word, as in "the set $\{1\}$" and in
     * "for every $x > 0$". */
    { "said_before_formula", false,
      "|set|sets|subset=the set |sequence|sequences|subsequence=the sequence "
      "|interval|intervals=the closed interval |matrix=the matrix " },
    { "binding", false,
      "|let|Let|every|all|each|some|any|exists|exist|pick|Pick|choose|Choose|take|Take|fix|Fix|given"
      "|Given|a|an|for|For|find|Find|subset|set|number|integer=is " },
    /* Words whose slash is silent, as in "and/or". */
    { "paired", false, "|and|either|he|she|his|him|her|s|yes|on|in|input|read|true|up|left|open|pass" },
    { "domain", false,
      "|com|org|net|edu|gov|mil|int|info|biz|io|ai|dev|app|co|uk|us|eu|ca|de|fr|au|nz|jp|cn|tv" },
};
/* clang-format on */

#endif

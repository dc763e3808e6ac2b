/* The words that the rules of english.c know. rules.h describes the form. */
#ifndef UTTER_NORMALISE_ENGLISH_LISTS_H
#define UTTER_NORMALISE_ENGLISH_LISTS_H

#include "text/normalise/dialect.h"

/* clang-format off */
static const word_list ENGLISH_LISTS[] = {
    /* ---- For number_words.c ---- */
    { "sign", false,
      "|decimal=point|.=dot|/=slash|\\=backslash|@=at|-=dash|_=underscore|:=colon|+=plus|#=hash"
      "|&=and|?=question mark|%=percent|~=tilde|*=star|$=dollar|!=exclamation mark|,=comma"
      "|;=semicolon|==equals" },
    { "denominator", false, "|2=half,halves|4=quarter|100=hundredth|1000=thousandth" },
    { "nought", false, "|0=oh" },
    { "spelled", false,
      "|www=W W W|io=I O|ai=A I|uk=U K|us=U S|eu=E U|ca=C A|de=D E|au=A U|edu=E D U|ac=A C"
      "|api=A P I|py=P Y|usr=user|etc=E T C|ini=I N I|exe=E X E|so=S O" },

    /* ---- Dates ---- */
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
    { "before_decade", false, "|the|his|her|their|my|your|our|early|late|mid|high|low|and|or" },

    /* ---- Amounts ---- */
    { "currency", false,
      "|US$|$USD|$US|USD=US dollar|AU$|A$|$AUD|$AU|$A|AUD=Australian dollar"
      "|CA$|C$|$C|CAD=Canadian dollar"
      "|NZ$|$NZ|NZD=New Zealand dollar|HK$|$HK|HKD=Hong Kong dollar|R$|BRL=real,reais"
      "|$=dollar|£|GBP=pound"
      "|€|EUR=euro|¥|JPY=yen,yen|₹|INR|Rs.|Rs=rupee|₩|KRW=won,won|₽|RUB=ruble"
      "|CHF=Swiss franc|CNY|RMB=yuan,yuan|₪=shekel|₺=lira,lira|₿|BTC=bitcoin" },
    { "coin", false,
      "|US$|$US|USD|AU$|A$|$A|AUD|CA$|C$|CAD|NZ$|NZD|HK$|HKD|$|€|EUR=cent|£|GBP=penny,pence" },
    { "scale", false,
      "|thousand|k|K=thousand|million|Million|mln|mn|MM|m|M=million"
      "|billion|Billion|bln|bn|b|B=billion|trillion|Trillion|tn|T=trillion|lakh=lakh|crore=crore" },
    { "unit", true,
      "|%=percent,percent|‰=per mille,per mille|¢=cent|°C|° C|℃=degree Celsius,degrees Celsius"
      "|°F|° F|℉=degree Fahrenheit,degrees Fahrenheit|°N=degree north,degrees north"
      "|°S=degree south,degrees south|°E=degree east,degrees east|°W=degree west,degrees west"
      "|°|deg=degree|km|kms=kilometer|cm=centimeter|mm=millimeter|µm|μm=micrometer|nm=nanometer"
      "|m=meter|mi=mile|yd|yds=yard|ft=foot,feet|ha=hectare|kg|kgs=kilogram|mg=milligram"
      "|µg|μg|mcg=microgram|g=gram|lb|lbs=pound|fl oz|fl. oz=fluid ounce|oz=ounce|ml|mL=milliliter"
      "|dl|dL=deciliter|L|l=liter|gal=gallon|qt=quart|tsp=teaspoon|tbsp|Tbsp=tablespoon"
      "|cc=cubic centimeter|ns=nanosecond|µs|μs=microsecond|ms|msec=millisecond|s|sec|secs=second"
      "|min|mins=minute|h|hr|hrs=hour|wk|wks=week|yr|yrs=year|mph=mile per hour,miles per hour"
      "|kph|kmh=kilometer per hour,kilometers per hour|mpg=mile per gallon,miles per gallon"
      "|rpm=revolution per minute,revolutions per minute|bpm=beat per minute,beats per minute"
      "|fps=frame per second,frames per second|Hz=hertz,hertz|kHz|KHz=kilohertz,kilohertz"
      "|MHz=megahertz,megahertz|GHz=gigahertz,gigahertz|kB|KB|kb=kilobyte|MB=megabyte|GB=gigabyte"
      "|TB=terabyte|PB=petabyte|KiB=kibibyte|MiB=mebibyte|GiB=gibibyte|TiB=tebibyte|kbit=kilobit"
      "|Mbit|Mb=megabit|Gbit|Gb=gigabit|kbps|Kbps=kilobit per second,kilobits per second"
      "|Mbps=megabit per second,megabits per second|Gbps=gigabit per second,gigabits per second"
      "|px=pixel|kWh=kilowatt hour|MWh=megawatt hour|GWh=gigawatt hour|TWh=terawatt hour"
      "|Wh=watt hour|mAh=milliamp hour|mW=milliwatt|kW=kilowatt|MW=megawatt|GW=gigawatt|W=watt"
      "|mV=millivolt|kV=kilovolt|V=volt|mA=milliamp|kΩ=kiloohm|Ω=ohm|dB=decibel|kJ=kilojoule"
      "|kcal=kilocalorie|cal=calorie|hp=horsepower,horsepower|kPa=kilopascal|hPa=hectopascal"
      "|MPa=megapascal|psi=pound per square inch,pounds per square inch|mmol=millimole|mol=mole"
      "|mmHg=millimeter of mercury,millimeters of mercury|ppm=part per million,parts per million"
      "|pct=percent,percent|pts=point|bps=basis point|dpi=dot per inch,dots per inch" },
    { "other", true, "|in|v|al" }, /* words that start rules of their own */
    { "power", true, "|²|2|sq=square|³|3|cu=cubic" },
    { "period", false,
      "|second=second|minute=minute|hour|hr|h=hour|day=day|night=night|week|wk=week|month|mo=month"
      "|year|yr=year|person=person|user=user|share=share|barrel=barrel|ton=ton|gallon|gal=gallon"
      "|lb=pound|kg=kilogram|oz=ounce|kWh=kilowatt hour|GB=gigabyte" },
    /* The second form follows a whole number. */
    { "vulgar", false,
      "|½=one half,a half|⅓=one third,a third|⅔=two thirds,two thirds|¼=one quarter,a quarter"
      "|¾=three quarters,three quarters|⅕=one fifth,a fifth|⅙=one sixth,a sixth"
      "|⅛=one eighth,an eighth|⅜=three eighths,three eighths|⅝=five eighths,five eighths"
      "|⅞=seven eighths,seven eighths" },
    { "counted", false,
      "|people|men|women|children|feet|miles|meters|metres|yards|acres|pounds|dollars|euros|tons"
      "|tonnes|years|days|hours|minutes|seconds|times|words|pages|lines|bytes|bits|pixels"
      "|characters|users|students|soldiers|troops|workers|employees|votes|points|units|items|copies|calories"
      "|samples|tokens|rows|files|homes|jobs|degrees" },

    /* ---- Numbers that name things ---- */
    { "numbered", false,
      "|chapter|part|book|volume|vol.|act|scene|section|article|title|canto|psalm|appendix|annex"
      "|table|figure|plate|episode|season|phase|stage|type|class|grade|level|tier|division|schedule"
      "|round|war|bowl|mark|letter|stave|lesson" },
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
    { "dialled", false, "|call|called|dial|dialed|dialled|pin|code|zip|extension|ext.|isbn" },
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
      "|Hwy=Highway|Pkwy=Parkway" },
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
      "|Ref=Reference" },
    { "short", true,
      "|e.g|E.g=for example|i.e|I.e=that is|cf|Cf=compare|viz=namely|approx|Approx=approximately"
      "|Inc=Incorporated|Corp=Corporation|Co=Company|Bros=Brothers|Dept=Department|dept=department"
      "|Univ=University|Assn=Association|Govt|govt=government|Esq=Esquire|esp=especially"
      "|incl=including|excl=excluding|misc=miscellaneous|avg=average|resp=respectively"
      "|a.k.a=also known as|Ph.D=P H D|a.m=AM|p.m=PM" },
    { "bare_short", true,
      "|etc|&c=et cetera|vs|Vs=versus|Jr=Junior|Sr=Senior|Ltd=Limited|w/o=without|w/=with"
      "|c/o=care of|N/A|n/a=not applicable|I/O=I O|C++=C plus plus|C#=C sharp|F#=F sharp|WWII|WW2=World War two"
      "|WWI|WW1=World War one" },

    /* ---- Signs and addresses ---- */
    { "symbol", false,
      "|&=and|@=at|+=plus|−=minus|×=times|÷=divided by|±|+/-=plus or minus|≈=approximately"
      "|≠=is not equal to|≤=less than or equal to|≥=greater than or equal to|→|⇒|->=to|∞=infinity"
      "|√=the square root of|§§=sections|§=section|¶=paragraph|©=copyright|№=number|%=percent"
      "|°=degrees" },
    { "domain", false,
      "|com|org|net|edu|gov|mil|int|info|biz|io|ai|dev|app|co|uk|us|eu|ca|de|fr|au|nz|jp|cn|tv" },
};
/* clang-format on */

#endif

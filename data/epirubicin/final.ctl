$PROBLEM Epirubicin (simulated data): three compartments, clearance falls with AST (mg, ng/mL, L, h)
$INPUT ID TIME AMT RATE DV EVID MDV DOSE AGE HT WT BSA BILI AST ALB CREA CRCL LIVER
$DATA development.csv IGNORE=@
$SUBROUTINES ADVAN11 TRANS4
$PK
TVCL = THETA(1)*(1 - THETA(7)*LOG(AST))
CL = TVCL*EXP(ETA(1))
V1 = THETA(2)
Q2 = THETA(3)
V2 = THETA(4)
Q3 = THETA(5)*EXP(ETA(2))
V3 = THETA(6)*EXP(ETA(3))
S1 = V1/1000
$ERROR
IPRED = F
Y = IPRED*(1 + EPS(1))
; The initial values are those of the paper's Table 4, from which the data were simulated.
$THETA
(0, 72.9) ; CL
(0, 10.3) ; V1
(0, 30.2) ; Q2
(0, 35.7) ; V2
(0, 61.5) ; Q3
(0, 772)  ; V3
0.135     ; AST_CL
$OMEGA BLOCK(3)
0.16           ; CL
0.07 0.12      ; Q3
0.08 0.10 0.18 ; V3
$SIGMA
0.05 ; prop
$ESTIMATION METHOD=1 INTERACTION MAXEVAL=9999 PRINT=5
$COV

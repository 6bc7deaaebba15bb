{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fno-break-points -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = Int#

produce1 :: Env -> T0
produce1 e =
  case ballast e of { Ballast m1 m2 _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ _)))))))) ->
  case -7046029254386353131# of { !r3 ->
  case kept " 5a ba11a57"# (SeeWord8 m1 (SeeLifted peekBox m2 End)) of { _ ->
  r3 } } }

consume2 :: (Env -> T0) -> Env -> Seen
consume2 k1 e =
  case case ballast e of { Ballast m1 m2 _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ _)))))))) ->
    case k1 e of { !r3 ->
    case kept " 5a ba11a57"# (SeeWord8 m1 (SeeLifted peekBox m2 End)) of { _ ->
    r3 } } } of { !x4 ->
  (SeeInt x4 End) }
